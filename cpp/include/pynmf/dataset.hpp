// X, checked once, and the few things that a fit asks of it.
#pragma once

#include <concepts>

#include "pynmf/sparse.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

using Entries = std::variant<Data, SparseData>;

/// X in memory, with weights m and a beta-divergence d. The loss is 2 sum_ij m_ij d(X_ij | WH_ij).
/// Beta 2 gives the squared loss, 1 Kullback-Leibler's and 0 Itakura-Saito's.
struct Observations {
  /// Finite and nonnegative, and positive for beta <= 0. Where m is 0, dense values may be
  /// anything.
  Entries values;
  /// Matrices of the same shape, whose product is m. A view's stride may be zero.
  std::vector<Entries> weights = {};
  double beta = 2;
  Index budget = unlimited;  ///< Bytes for packed copies of dense matrices. It changes no bit.
  /// Matrices of the same shape, whose stored entries get a weight of zero.
  std::vector<SparseData> masks = {};

  bool weighted() const { return !weights.empty() || !masks.empty(); }
};

/// The caller's memory must outlive a dataset, and the solvers and sources made from it.
/// For X that is not in memory, derive from it and override the three virtual functions.
class Dataset {
 public:
  /// Checks X. Dense values with gaps are copied, with typical values in the gaps.
  explicit Dataset(Observations observations, const Execution& execution = {});
  template <std::convertible_to<Entries> Values>
  explicit Dataset(const Values& values, const Execution& execution = {})
      : Dataset(Observations{values}, execution) {}
  /// Checks nothing, and takes its scale from `known`. X may then have either sign.
  static Dataset trusting(const Data& values, const Survey& known);
  Dataset(const Dataset&) = default;
  Dataset& operator=(const Dataset&) = default;
  virtual ~Dataset() = default;

  const Layout& layout() const { return layout_; }
  double maximum() const { return maximum_; }
  /// Whether X is factorised in single precision.
  bool single() const { return layout_.single(); }
  const Observations& observations() const { return observations_; }
  /// The largest entry of each factor of the weights.
  const std::vector<double>& weight_maxima() const { return weight_maxima_; }
  /// Whether the loss is |X - WH|^2.
  bool plain() const { return observations_.beta == 2 && !observations_.weighted(); }
  /// Whether entries are left out, other than by weights that are broadcast.
  bool has_gaps() const { return has_gaps_; }
  /// The same values under that loss.
  Dataset as_plain() const;
  /// The same, for X in memory. All its sources of this orientation share one packed copy.
  Dataset packed(bool transpose, const Execution& execution = {}) const;

  // These ignore the weights and the loss.
  virtual std::shared_ptr<Source> source(bool transpose, const Execution& execution) const;
  /// scale basis X', of shape (rank, rows), in double precision.
  virtual Matrix project(Reals basis, const Execution& execution) const;
  /// |X - WH|. For sparse X it is good to 1e-8 of |X|.
  virtual double residual_norm(View<const double> coefficients, View<const double> basis,
                               const Execution& execution) const;
  /// scale left X, of shape (rank, cols), for X in memory.
  Matrix combine(View<const double> left, const Execution& execution) const;
  /// |scale X|^2, for X in memory.
  double squared_norm(const Execution& execution) const;

 protected:
  Dataset(Index rows, Index cols, bool single, const Survey& known);

 private:
  Layout layout_;
  double maximum_ = 0;
  bool has_gaps_ = false;
  Observations observations_;
  std::vector<double> weight_maxima_;
  std::shared_ptr<void> copy_;  // Holds the values, if they had gaps.
  std::shared_ptr<Source> packed_;
};

}  // namespace pynmf
#pragma GCC visibility pop
