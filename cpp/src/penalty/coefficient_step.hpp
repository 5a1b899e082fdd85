// The penalties on the coefficients, and their update for a given basis.
//
// Here W is rank x frames, so that each component's course in time is contiguous. `cross` is H X'
// and `gram` is H H'.
#pragma once

#include <algorithm>
#include <utility>

#include "linalg/dense.hpp"
#include "pynmf/nmf.hpp"

namespace pynmf {

// A heavier penalty flattens the coefficients no further, and only magnifies their rounding.
constexpr double heaviest_weight = 1e15;

// Each row w of W pays w'Qw - 2 pull'w + 2 l1 sum(w) + l2 |w|^2, with Q = weight L + strength D,
// and all of W pays `extra`.
struct CoefficientStep {
  const Precision* precision = nullptr;
  double weight = 0;
  Coupling coupling = {};  // Its pull is rank x frames.
  Shrinkage shrinkage = {};
  Index frozen = 0;
  const CoefficientPenalty* extra = nullptr;
  bool single = false;             // Whether plain sweeps may run in single precision.
  std::vector<double> sizes = {};  // For `extra`, which waits until they are known.

  bool smooths() const { return weight > 0 && precision && !precision->empty(); }
  bool coupled() const {
    return !coupling.frame_weights.empty() || coupling.strength > 0 || !coupling.pull.empty();
  }
  bool separable() const { return !smooths() && !coupled(); }
  bool is_plain() const { return separable() && !shrinkage.active() && !extra && !frozen; }
  double frame_weight(Index t) const {
    return coupling.frame_weights.empty() ? 1 : coupling.frame_weights[t];
  }

  // For each row, the c for which c |h|^2 bounds its penalty in the basis step, given |h| = 1 now.
  std::vector<double> curvatures(const Matrix& w, const Execution& execution) const;
  // pull'w for row k.
  double attraction(const Matrix& w, Index k) const;
  double value(const Matrix& w, const Execution& execution) const;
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
  // The minimum itself, to this relative tolerance. It is no worse than `known`, which may be
  // empty. Not for a coupled or shrunk step.
  Matrix solve(Matrix cross, const Matrix& gram, const Matrix& known, double tolerance,
               const Execution& execution) const;

 private:
  // w'Qw for each row.
  std::vector<double> energies(const Matrix& w, const Execution& execution) const;
  void descend_quadratic(Matrix& w, const Matrix& targets, const Matrix& gram, int sweeps,
                         const Execution& execution) const;
};

// The u (rank x frames) that is least under `extra`, given solve(slopes), which is least under a
// tangent of it. A linear penalty takes one round.
template <class Solve>
Matrix solve_by_tangents(const CoefficientPenalty& extra, Index rank, std::span<const double> sizes,
                         const Solve& solve) {
  Matrix u(rank, std::ssize(sizes)), slopes = extra.slopes(u, sizes);
  for (int round = 0; round < 30; ++round) {
    u = solve(slopes);
    const Matrix last = std::exchange(slopes, extra.slopes(u, sizes));
    if (std::equal(last.data(), last.data() + last.size(), slopes.data())) break;
  }
  return u;
}

// Moves `previous` to the other side of `current`, by `momentum` times their difference. Its rows
// are first multiplied by `scales`, if there are any.
void extrapolate(const Matrix& current, Matrix& previous, double momentum,
                 const Execution& execution, const std::vector<double>& scales = {});

}  // namespace pynmf
