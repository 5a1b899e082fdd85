// The matrix L of a penalty w'Lw on each column w of the coefficients.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "pynmf/matrix.hpp"

namespace pynmf {
class FrameSweep;
class Splitting;
struct Stencil;
}  // namespace pynmf

#pragma GCC visibility push(default)
namespace pynmf {

/// A symmetric, positive semidefinite matrix with a row for each frame: banded, or a graph's
/// Laplacian. The default one is empty, and penalises nothing.
class Precision {
 public:
  Precision() = default;

  /// The precision of w[t] = phi[0] w[t-1] + phi[1] w[t-2] + ... + noise. One coefficient, in
  /// [-1, 1], gives the tridiagonal matrix of slow-feature NMF; {2, -1} penalises curvature.
  /// `lengths` cuts the frames into clips with nothing across the cuts. `times`, for one
  /// coefficient, weakens the link between frames that are further apart than usual.
  static Precision autoregressive(Index frames, const std::vector<double>& phi = {1},
                                  std::vector<Index> lengths = {},
                                  std::span<const double> times = {});

  /// bands(b, t) = L(t, t + b). The caller vouches that L is positive semidefinite.
  static Precision banded(View<const double> bands);

  /// Degree minus adjacency, for a symmetric, nonnegative adjacency matrix in CSR form.
  static Precision laplacian(std::span<const Index> starts, std::span<const Index> neighbors,
                             std::span<const double> weights);

  Index size() const { return Index(diagonal_.size()); }
  bool empty() const { return diagonal_.empty(); }
  /// The entries stored above and below the diagonal.
  Index links() const { return 2 * bands_.size() + Index(weights_.size()); }

  /// Whether I + weight L is near enough to its diagonal for the solver to sweep all frames at
  /// once. A graph may be heavier than a band, whose other route is quick.
  bool is_light(double weight) const { return weight * stiffness_ <= (is_graph() ? 32 : 8); }

  /// Splits Lw = positive - negative, by the signs of the entries of L. Each has size() entries.
  void multiply(const double* w, double* positive, double* negative) const;

  /// out = Lw, for matrices with size() rows that do not overlap.
  void product(View<const double> w, View<double> out) const;

  /// w'Lw, summed over differences so that it does not cancel.
  double energy(const double* w) const;

  /// Lowers w'(diag(curvature) + weight L)w - 2 target'w over w >= 0, from the given w. This is
  /// exact if L is tridiagonal with no positive link, and otherwise a few iterative steps.
  /// `work` holds 3 size() doubles.
  void descend(const double* curvature, double weight, const double* target, double* w,
               double* work) const;

 private:
  friend class FrameSweep;
  friend class Splitting;

  bool is_graph() const { return !starts_.empty(); }
  Stencil stencil() const;
  void finish();
  double neighbor_sum(Index t, const double* w) const;
  void refine(const double* curvature, double weight, double stiffness, const double* target,
              double* w) const;
  void solve_chain(const double* curvature, double weight, const double* target, double* w,
                   double* work) const;

  std::vector<double> diagonal_, row_sums_;
  std::vector<double> bound_;  // The least B >= diag(L) for which 2B - L is diagonally dominant.
  double stiffness_ = 0;       // The largest entry of B, or the mean one for a graph.
  Matrix bands_;               // bands_(b, t) = L(t, t + b + 1), and zero past the end.
  std::vector<Index> starts_;
  std::vector<std::int32_t> neighbors_;
  std::vector<std::pair<Index, Index>> edges_;  // Each link once: its frame, and its place above.
  std::vector<double> weights_;                 // Of the graph: minus the entries of L.
  bool chain_ = false;
};

}  // namespace pynmf
#pragma GCC visibility pop
