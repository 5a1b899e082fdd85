// The penalties on the coefficients, and their update for a given basis.
//
// Here W is rank x frames, so that each component's course in time is contiguous. `cross` is H X'
// and `gram` is H H'.
#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf {

// Each row w of W pays w'Qw - 2 pull'w + 2 l1 sum(w) + l2 |w|^2, with Q = weight L + strength D.
struct CoefficientStep {
  const Precision* precision = nullptr;
  double weight = 0;
  Coupling coupling = {};  // Its pull is rank x frames.
  Shrinkage shrinkage = {};
  Index frozen = 0;

  bool smooths() const { return weight > 0 && precision && !precision->empty(); }
  bool coupled() const {
    return !coupling.frame_weights.empty() || coupling.strength > 0 || !coupling.pull.empty();
  }
  bool separable() const { return !smooths() && !coupled(); }
  double frame_weight(Index t) const {
    return coupling.frame_weights.empty() ? 1 : coupling.frame_weights[t];
  }

  // w'Qw for each row, and pull'w for row k.
  std::vector<double> curvatures(const Matrix& w, const Execution& execution) const;
  double attraction(const Matrix& w, Index k) const;
  double penalty(const Matrix& w, const Execution& execution) const;
  // What it costs to apply Q to a row, as sweep_cost() counts.
  double row_cost(Index frames) const {
    return 30.0 * (frames + (smooths() ? precision->links() : 0));
  }

  // W D, and W D W'.
  Matrix weighted(Matrix w) const;
  Matrix gram(const Matrix& w, const Execution& execution) const;
  // J without its terms that do not depend on W. Also gives W D W'.
  double objective(const Matrix& w, const Matrix& cross, const Matrix& gram, Matrix& own_gram,
                   const Execution& execution) const;

  // Whether the penalty is weak enough, beside the data, to sweep all frames at once. If not, a
  // sweep solves for one component's whole course at a time.
  bool is_light(const Matrix& gram) const;
  // The floating-point operations in a sweep, in the time of single-precision vector ones.
  double sweep_cost(const Matrix& gram, Index frames) const;

  void descend(Matrix& w, const Matrix& cross, const Matrix& gram, int sweeps,
               const Execution& execution) const;
  void multiply(Matrix& w, const Matrix& cross, const Matrix& gram, double sigma, double delta,
                const Execution& execution) const;
};

// The sum of products of two arrays.
double inner(const double* a, const double* b, Index size);

// Multiplies each row by its scale.
void scale_rows(Matrix& matrix, const std::vector<double>& scales);

// Moves `previous` to the other side of `current`, by `momentum` times their difference.
void extrapolate(const Matrix& current, Matrix& previous, double momentum);

}  // namespace pynmf
