// Time-warped NMF: factorises two sequences and aligns their coefficients, in one objective.
//
// Each sequence is scaled to unit variance (summed over its pixels) and factorised as in nmf.hpp.
// With r the squared error of a frame, the solver minimises
//
//     J = sum over (i, j) on the path of  r1_i + r2_j + coupling |W1_i - W2_j|^2
//         + the two penalties on the coefficients
//
// Bases with many pixels can fit almost any path, so the result stays near the path it is given:
//
//     const auto fit = pynmf::factorize_warped(a, b, path, {.rank = 10});
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "pynmf/nmf.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// Matched frames (i, j), from the first two to the last two in unit steps, as dtw() returns them.
using WarpPath = std::vector<std::array<Index, 2>>;

template <class T>
using Pair = std::array<T, 2>;
using Sources = Pair<std::shared_ptr<Source>>;

struct WarpOptions {
  Index rank = 1;
  /// For each sequence, a precision matrix with its weight. Nothing else is accepted.
  Pair<Penalty> penalties = {};
  double coupling = 1;
  /// Added to J for each step of the path that is not diagonal.
  double step_penalty = 0;
  /// Fixed features of each frame, or none: J gains |guide1_i - guide2_j|^2 along the path.
  Pair<Matrix> guides = {};
  /// Method::published is Algorithm 2 as printed: the sequences are not scaled, the DTW step comes
  /// first and leaves r out, and each sequence follows the other's previous iterate. J may rise.
  Method method = Method::cd;
  /// Of the rule of IterativeSolver. 0 never stops.
  double tol = 3e-3;
};

/// One joint fit: two coupled Solvers, and DTW between their steps.
class WarpSolver : public IterativeSolver {
 public:
  /// Checks the data, which must outlive the solver.
  WarpSolver(const Data& first, const Data& second, WarpOptions options,
             const Execution& execution = {});
  WarpSolver(const Sources& sources, WarpOptions options, const Execution& execution = {});

  /// Factorises the first sequence alone, and carries its coefficients along `path` to the second.
  void start(WarpPath path, std::uint64_t seed = 0, const Execution& execution = {});

  const WarpPath& path() const { return path_; }
  /// Sequence n (0 or 1) is about coefficients(n) basis(n), in its own units.
  Matrix coefficients(int n) const { return solvers_.at(n).coefficients(); }
  Matrix basis(int n) const { return solvers_.at(n).basis(); }
  /// J takes sequence n, and so its coefficients, times this.
  double scale(int n) const { return scales_.at(n); }
  double objective() const override { return objective_; }

 private:
  Coupling coupling_for(int n) const;
  Matrix warp_features(int n, bool with_errors, const Execution& execution) const;
  Pair<Matrix> both_features(bool with_errors, const Execution& execution) const;
  double evaluate(const Pair<Matrix>& features) const;
  Progress step(const Execution& execution) override;
  double weakest_component(const Execution& execution) const override;

  WarpOptions options_;
  Pair<Layout> layouts_;
  Pair<Solver> solvers_;
  Pair<double> scales_ = {1, 1};
  WarpPath path_;
  double objective_ = 0;
};

struct WarpedFactorization {
  WarpPath path;
  Pair<Matrix> coefficients, bases;
  Pair<double> scales;
  std::vector<double> history;
  bool converged;
};

/// A whole joint fit from `path`.
WarpedFactorization factorize_warped(const Data& first, const Data& second, WarpPath path,
                                     WarpOptions options, Index max_iterations = 200,
                                     const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
