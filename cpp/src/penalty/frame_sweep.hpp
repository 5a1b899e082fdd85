// Coordinate descent on the coefficients of all frames at once.
//
// Write L = B - N, where the diagonal B makes 2B - L positive semidefinite. A sweep holds N w at
// its value from the sweep before. The frames are then independent, so they fill the vectors and
// the threads, and still J cannot rise. It converges quickly if the penalty is light.
#pragma once

#include "penalty/coefficient_step.hpp"
#include "runtime/memory.hpp"

namespace pynmf {

class FrameSweep {
 public:
  // `step` and `execution` must outlive it.
  FrameSweep(const CoefficientStep& step, const Matrix& cross, const Matrix& gram,
             const Execution& execution);

  void run(Matrix& w, int sweeps);

  // Half the gradient of J, with each frame's divided by its weight. For any penalty.
  Matrix slope(const Matrix& w);

 private:
  template <class Body>
  void for_each_tile(double frame_cost, const Body& body) const;
  template <class Change>
  void transform(const Matrix& w, Matrix& out, const Change& change);
  void find_pulls(const Matrix& w, Index first, View<double> pulls, double* room) const;

  const Execution& execution_;
  const Precision* const precision_;  // Null if nothing is smoothed.
  const Index rank_, frames_;
  // In a sweep, w_k = max(0, gain * (target + weight * N w_k + mix_k . w)),
  // and 1 / gain = own_k + weight * B.
  Matrix mix_;
  std::vector<double> own_, weights_, bounds_;
  Buffer<double> targets_, gains_;  // In tiles.
  Buffer<double> by_frame_;         // For a graph: W', as the sparse kernels read it.
  Matrix next_;
};

// The floating-point operations in a sweep, for each frame.
double frame_sweep_cost(Index rank, double links_per_frame);

}  // namespace pynmf
