// Time-warped NMF: factorises sequences and aligns their coefficients, in one objective.
//
// Each sequence is scaled to unit variance (summed over its pixels) and factorised as in nmf.hpp.
// At each tick of a common clock, each shows one frame. With r the squared error of that frame, W
// its coefficients, and the template T the mean of those over the sequences, the solver minimises
//
//     J = sum over ticks and sequences of  r + 2 coupling |W - T|^2
//         + the penalties on the coefficients
//
// For a pair, a tick is a cell (i, j) of a path, and costs r1_i + r2_j + coupling |W1_i - W2_j|^2.
// Bases with many pixels can fit almost any path, so the result stays near the path it is given.
// warp_search.hpp finds a good one.
//
//     const auto fit = pynmf::factorize_warped(a, b, path, {.rank = 10});
//     const auto all = pynmf::factorize_group({a, b, c}, search.run().path, {.rank = 10});
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "pynmf/nmf.hpp"
#include "pynmf/warp_search.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// Matched frames (i, j), from the first two to the last two in unit steps, as dtw() returns them.
using WarpPath = std::vector<std::array<Index, 2>>;

template <class T>
using Pair = std::array<T, 2>;
using Sources = Pair<std::shared_ptr<Source>>;

template <class Penalties, class Guides>
struct JointOptions {
  Index rank = 1;
  /// For each sequence, a precision matrix with its weight, or none. Nothing else is accepted.
  Penalties penalties = {};
  double coupling = 1;
  /// Added to J whenever a sequence waits for a tick: in a pair, for each step that is not
  /// diagonal.
  double step_penalty = 0;
  /// Fixed features of each frame, or none. J counts them like coefficients with a coupling of 1.
  Guides guides = {};
  /// Method::published is Algorithm 2 as printed: the sequences are not scaled, the DTW step comes
  /// first and leaves r out, and each sequence follows the others' previous iterate. J may rise.
  Method method = Method::cd;
  /// Of the rule of IterativeSolver. 0 never stops.
  double tol = 3e-3;
};

using WarpOptions = JointOptions<Pair<Penalty>, Pair<Matrix>>;
using GroupOptions = JointOptions<std::vector<Penalty>, std::vector<Matrix>>;

/// One joint fit: a Solver for each sequence, coupled to the rest, and DTW between their steps.
class GroupSolver : public IterativeSolver {
 public:
  /// Checks the data, which must outlive the solver.
  GroupSolver(const std::vector<Data>& data, GroupOptions options, const Execution& execution = {});
  GroupSolver(const std::vector<std::shared_ptr<Source>>& sources, GroupOptions options,
              const Execution& execution = {});
  GroupSolver(GroupSolver&&) = default;

  /// Factorises the first sequence alone, and carries its coefficients along `path` to the others.
  void start(GroupPath path, std::uint64_t seed = 0, const Execution& execution = {});

  Index size() const { return std::ssize(solvers_); }
  const GroupPath& path() const { return path_; }
  /// Sequence n is about coefficients(n) basis(n), in its own units.
  Matrix coefficients(int n) const { return solvers_.at(n).coefficients(); }
  Matrix basis(int n) const { return solvers_.at(n).basis(); }
  /// J takes sequence n, and so its coefficients, times this.
  double scale(int n) const { return scales_.at(n); }
  double objective() const override { return objective_; }

 private:
  Coupling coupling_for(int n) const;
  std::vector<Matrix> warp_features() const;
  GroupWarpOptions warp_options(bool with_errors, const Execution& execution) const;
  double penalties() const;
  Progress step(const Execution& execution) override;
  double weakest_component(const Execution& execution) const override;

  GroupOptions options_;
  std::vector<Layout> layouts_;
  std::vector<Solver> solvers_;
  std::vector<double> scales_;
  GroupPath path_;
  double objective_ = 0;
};

/// A group of two, with paths as dtw() has them.
class WarpSolver : public GroupSolver {
 public:
  WarpSolver(const Data& first, const Data& second, WarpOptions options,
             const Execution& execution = {});
  WarpSolver(const Sources& sources, WarpOptions options, const Execution& execution = {});

  void start(const WarpPath& path, std::uint64_t seed = 0, const Execution& execution = {});
  WarpPath path() const;
};

struct GroupFactorization {
  GroupPath path;
  std::vector<Matrix> coefficients, bases;
  std::vector<double> scales, history;
  bool converged;
};

/// A whole joint fit from `path`.
GroupFactorization factorize_group(const std::vector<Data>& data, GroupPath path,
                                   GroupOptions options, Index max_iterations = 200,
                                   const Execution& execution = {});

struct WarpedFactorization {
  WarpPath path;
  Pair<Matrix> coefficients, bases;
  Pair<double> scales;
  std::vector<double> history;
  bool converged;
};

/// The same for a pair.
WarpedFactorization factorize_warped(const Data& first, const Data& second, WarpPath path,
                                     WarpOptions options, Index max_iterations = 200,
                                     const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
