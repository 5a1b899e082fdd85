// NMF, slow-feature NMF and graph-regularised NMF with a weight for each entry, under a beta loss.
//
// With Y = WH, weights m and the beta-divergence d, the solver minimises
//
//     J = 2 sum_ij m_ij d(X_ij | Y_ij) + the penalty of nmf.hpp
//
// Beta 2 gives the squared loss, 1 Kullback-Leibler's and 0 Itakura-Saito's. The weight of a
// precision matrix is multiplied by mean(X)^(beta - 2), so that it has no units under any loss.
#pragma once

#include "pynmf/nmf.hpp"
#include "pynmf/sparse.hpp"

namespace pynmf::weighted {

using Entries = std::variant<Data, SparseData>;

/// The data and its loss. The memory that it points to must outlive the calls and solvers using it.
struct Observations {
  /// Finite and nonnegative (positive for beta <= 0), so give missing entries a typical value.
  Entries values;
  /// Matrices of the same shape, whose product is m. A view's stride may be zero.
  std::vector<Entries> weights = {};
  double beta = 2;
  Index budget = unlimited;  ///< Bytes for packed copies of dense matrices. It changes no bit.
  /// Matrices of the same shape, whose stored entries get a weight of zero.
  std::vector<SparseData> masks = {};

  bool weighted() const { return !weights.empty() || !masks.empty(); }
};

// Time follows the stored entries of sparse values under beta 1 without weights, and under any beta
// when the weights are one sparse matrix of the same pattern. In all other cases every entry is
// visited, a few rows or columns at a time.

/// One fit. Give it a start, such as the factors of a pynmf::Solver, then call advance().
class Solver {
 public:
  Solver(const Observations& observations, Options options, const Execution& execution = {});
  Solver(Solver&&) noexcept;
  ~Solver();

  void start_from(View<const double> coefficients, View<const double> basis,
                  const Execution& execution = {});
  /// Starts near factors that were fitted under another loss, or to part of the data: it moves
  /// them off zero and takes a first step. One of them may be empty, and is then estimated.
  void start_near(View<const double> coefficients, View<const double> basis,
                  const Execution& execution = {});

  /// Runs until convergence, for at most `iterations` more. Returns converged().
  bool advance(Index iterations, const Execution& execution = {});

  Matrix coefficients() const;  ///< frames x rank
  Matrix basis() const;         ///< rank x pixels
  double objective() const;
  const std::vector<double>& history() const;  ///< J after each iteration. It never rises.
  bool converged() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> self_;
};

/// The coefficients (frames x rank) that minimise J for a given basis. Outside 1 <= beta <= 2 the
/// loss is not convex, and the minimum is a local one.
Matrix encode(const Observations& observations, View<const double> basis,
              const Penalty& penalty = {}, const Execution& execution = {});

/// The root of J without its penalty.
double reconstruction_error(const Observations& observations, View<const double> coefficients,
                            View<const double> basis, const Execution& execution = {});

/// The two sums of a multiplicative update, for online methods to accumulate. Half the gradient of
/// the loss is denominator - numerator. Both have the shape of the basis.
struct GradientParts {
  Matrix numerator, denominator;
};
GradientParts basis_gradient(const Observations& observations, View<const double> coefficients,
                             View<const double> basis, const Execution& execution = {});

}  // namespace pynmf::weighted
