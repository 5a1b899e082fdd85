// What a fit adds to its loss.
#pragma once

#include <memory>

#include "pynmf/precision.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// Adds 2 l1 sum(F) + l2 |F|^2 to J, for a factor F. Factors then keep the scale they reach.
struct Shrinkage {
  double l1 = 0, l2 = 0;
  bool active() const { return l1 > 0 || l2 > 0; }
};

/// A term of the coefficient step. It serves every loss, storage and method, and encode().
///
/// It sees u (rank x frames), the coefficients of components of unit length, so no rescaling of the
/// factors changes it. Solvers lower its tangent in its place, so it must be concave and
/// increasing. sizes[t] is |x_t| under the squared loss. Under any loss, sizes[t] u(k, t) has the
/// loss's units.
class CoefficientPenalty {
 public:
  virtual ~CoefficientPenalty() = default;
  virtual double value(const Matrix& u, std::span<const double> sizes) const = 0;
  /// Half the gradient of value(), with the shape of u.
  virtual Matrix slopes(const Matrix& u, std::span<const double> sizes) const = 0;
};

/// Keeps the factors from filling gaps wildly where few entries are known. It draws them to a
/// guess: each column's `profile` times each row's brightness.
///
/// A fit finds one for itself. Its weights follow the share of the data that the fit leaves
/// unexplained, so they vanish on exact data. Pass it to encode() to treat new rows in the same
/// way.
struct GapPrior {
  double weight = 0;  ///< Of each gap in the loss.
  /// In its place, where only stored entries are visited: the weight on the square of each
  /// component's part that is not along the guess.
  double ridge = 0;
  std::vector<double> profile = {};
  std::vector<double> centers = {};  ///< Where that draws |h_k| w_tk, in a row of brightness 1.
};

/// Either shrinkage, or terms that no rescaling changes: `extra`, and
/// weight * sum_k |h_k|^2 w_k' L w_k for the precision matrix L. Under a beta loss that weight is
/// multiplied by mean(X)^(beta - 2), so that it has no units.
struct Penalty {
  Precision precision = {};
  double weight = 0;
  Shrinkage coefficients = {}, basis = {};
  std::shared_ptr<const CoefficientPenalty> extra = {};
  GapPrior gaps = {};  ///< Only encode() reads it.

  bool shrinks() const { return coefficients.active() || basis.active(); }
};

}  // namespace pynmf
#pragma GCC visibility pop
