#include "pynmf/time_warped.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "fit/weakest.hpp"
#include "pynmf/dtw.hpp"
#include "pynmf/linalg.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

constexpr int window = 3;            // The iterations over which progress is averaged.
constexpr double negligible = 1e-3;  // As a share of the variance.
constexpr int settling_steps = 3;    // Of the second basis, before the coefficients may move.

bool moderate(double value) { return value >= 0 && value <= 1e30; }

WarpOptions checked(WarpOptions options, const Sources& sources) {
  require_that(sources[0] != sources[1], "each sequence needs a source of its own");
  require_that(moderate(options.coupling), "coupling must be from 0 to 1e30");
  require_that(moderate(options.step_penalty), "step_penalty must be from 0 to 1e30");
  require_that(options.tol >= 0, "tol must be at least 0");
  for (int n : {0, 1}) {
    require_that(sources[n] && !sources[n]->layout.transposed,
                 "each sequence needs a source that is not transposed");
    require_that(
        sources[n]->layout.scale > 1e-100 && sources[n]->layout.scale < 1e100,
        "the largest entry of each sequence must lie between 1e-100 and 1e100; rescale it");
    const Penalty& penalty = options.penalties[n];
    require_that(!penalty.shrinks() && !penalty.extra,
                 "a time-warped fit takes no shrinkage or sparsity");
    const Matrix& guide = options.guides[n];
    require_that(guide.cols() == options.guides[0].cols() &&
                     (guide.cols() == 0 || guide.rows() == sources[n]->layout.rows),
                 "guides must have a row for each frame, and equally many columns");
    require_that(std::all_of(guide.data(), guide.data() + guide.size(),
                             [](double x) { return moderate(std::abs(x)); }),
                 "guides must be finite, and within 1e30 of zero");
  }
  return options;
}

void check_path(const WarpPath& path, Index rows, Index cols) {
  require_that(!path.empty() && path.front() == Pair<Index>{0, 0} &&
                   path.back() == Pair<Index>{rows - 1, cols - 1},
               "the path must run from the first two frames to the last two");
  const auto broken = [](const Pair<Index>& from, const Pair<Index>& to) {
    const auto near = [&](int n) { return to[n] == from[n] || to[n] == from[n] + 1; };
    return from == to || !near(0) || !near(1);
  };
  require_that(std::adjacent_find(path.begin(), path.end(), broken) == path.end(),
               "the path must advance one frame at a time");
}

std::shared_ptr<Source> source_of(const Data& data, const Execution& execution) {
  return Dataset(data, execution).source(false, execution);
}

Options options_for(const WarpOptions& options, int n) {
  return {
      .rank = options.rank, .penalty = options.penalties[n], .method = options.method, .tol = 0};
}

// The factor that gives a sequence unit variance. What rounding alone could explain is not trusted.
double unit_variance_scale(Source& source, const Execution& execution) {
  const Layout& layout = source.layout;
  const Sums mean = source.pass({.rule = BasisStep::Rule::assign,
                                 .left = Matrix(1, layout.rows, 1.0 / layout.rows),
                                 .want_norms = true},
                                execution);
  const double energy = std::reduce(mean.norms.begin(), mean.norms.end()) / layout.rows;
  const double variance = std::max(energy - mean.gram(0, 0), 100 * layout.epsilon * energy);
  return layout.scale / (variance > 0 ? std::sqrt(variance) : 1);
}

// How often the path visits each frame of sequence n.
std::vector<double> visits(const WarpPath& path, int n) {
  std::vector<double> counts(path.back()[n] + 1);
  for (const auto& cell : path) ++counts[cell[n]];
  return counts;
}

// For each frame of sequence n, the sum of the rows of `other` that it is matched with.
Matrix matched_sums(const WarpPath& path, int n, const Matrix& other, double factor) {
  Matrix sums(path.back()[n] + 1, other.cols());
  for (const auto& cell : path)
    for (Index k = 0; k < other.cols(); ++k) sums(cell[n], k) += factor * other(cell[1 - n], k);
  return sums;
}

}  // namespace

WarpSolver::WarpSolver(const Data& first, const Data& second, WarpOptions options,
                       const Execution& execution)
    : WarpSolver({source_of(first, execution), source_of(second, execution)}, std::move(options),
                 execution) {}

WarpSolver::WarpSolver(const Sources& sources, WarpOptions options, const Execution& execution)
    : options_(checked(std::move(options), sources)),
      layouts_{sources[0]->layout, sources[1]->layout},
      solvers_{Solver(sources[0], options_for(options_, 0)),
               Solver(sources[1], options_for(options_, 1))} {
  if (options_.method == Method::published) return;
  for (int n : {0, 1}) scales_[n] = unit_variance_scale(*sources[n], execution);
}

void WarpSolver::start(WarpPath path, std::uint64_t seed, const Execution& execution) {
  check_path(path, layouts_[0].rows, layouts_[1].rows);
  path_.clear();
  restart();
  solvers_[0].start(seed, execution);

  Matrix carried = matched_sums(path, 1, coefficients(0), scales_[0] / scales_[1]);
  const std::vector<double> counts = visits(path, 1);
  for (Index t = 0; t < carried.rows(); ++t)
    for (Index k = 0; k < carried.cols(); ++k) carried(t, k) /= counts[t];
  const Matrix flat(options_.rank, layouts_[1].cols, 1 / std::sqrt(layouts_[1].cols));
  solvers_[1].start_from(carried.view(), flat.view(), execution);
  for (int step = 0; step < settling_steps; ++step) solvers_[1].update_basis(execution);
  path_ = std::move(path);
  objective_ = evaluate(both_features(true, execution));
}

// In the units of sequence n. The constant makes its solver's objective a sum of squares.
Coupling WarpSolver::coupling_for(int n) const {
  const Matrix other = coefficients(1 - n);
  const double ratio = scales_[1 - n] / scales_[n];
  double squares = 0;
  for (const auto& cell : path_)
    for (Index k = 0; k < other.cols(); ++k) squares += std::pow(ratio * other(cell[1 - n], k), 2);
  if (options_.coupling == 0) return {visits(path_, n)};
  return {visits(path_, n), options_.coupling,
          matched_sums(path_, n, other, options_.coupling * ratio), options_.coupling * squares};
}

// Rows whose squared distances are the terms of J for a cell, so that DTW needs no cost matrix.
// Each sequence puts the root of r in a column of its own.
Matrix WarpSolver::warp_features(int n, bool with_errors, const Execution& execution) const {
  const Matrix codes = coefficients(n), &guide = options_.guides[n];
  const auto errors =
      with_errors ? solvers_[n].frame_errors(execution) : std::vector<double>(codes.rows());
  const double factor = std::sqrt(options_.coupling) * scales_[n];
  Matrix features(codes.rows(), 2 + codes.cols() + guide.cols());
  for (Index t = 0; t < codes.rows(); ++t) {
    features(t, n) = scales_[n] * std::sqrt(std::max(errors[t], 0.0));
    for (Index k = 0; k < codes.cols(); ++k) features(t, 2 + k) = factor * codes(t, k);
    for (Index k = 0; k < guide.cols(); ++k) features(t, 2 + codes.cols() + k) = guide(t, k);
  }
  return features;
}

Pair<Matrix> WarpSolver::both_features(bool with_errors, const Execution& execution) const {
  return {warp_features(0, with_errors, execution), warp_features(1, with_errors, execution)};
}

double WarpSolver::evaluate(const Pair<Matrix>& features) const {
  const Index diagonal_steps = features[0].rows() + features[1].rows() - 1 - path_.size();
  double total = options_.step_penalty * (path_.size() - 1 - diagonal_steps);
  for (const auto& [i, j] : path_)
    for (Index k = 0; k < features[0].cols(); ++k)
      total += std::pow(features[0](i, k) - features[1](j, k), 2);
  for (int n : {0, 1}) {
    const Penalty& penalty = options_.penalties[n];
    if (penalty.precision.empty()) continue;
    const Matrix columns(coefficients(n).view().transposed());
    for (Index k = 0; k < columns.rows(); ++k)
      total += penalty.weight * scales_[n] * scales_[n] * penalty.precision.energy(columns.row(k));
  }
  return total;
}

// As published, the DTW step comes first, and each sequence follows the other's previous iterate.
Progress WarpSolver::step(const Execution& execution) {
  require_that(!path_.empty(), "the solver has no start");
  const bool published = options_.method == Method::published;
  const auto warp = [&](const Pair<Matrix>& series) {
    path_ =
        dtw(series[0].view(), series[1].view(), {.penalty = options_.step_penalty}, execution).path;
  };
  if (published) warp(both_features(false, execution));
  Coupling earlier = published ? coupling_for(1) : Coupling();
  for (int n : {0, 1}) {
    solvers_[n].couple(published && n ? std::move(earlier) : coupling_for(n), execution);
    solvers_[n].advance(1, execution);
  }
  const Pair<Matrix> features = both_features(true, execution);
  if (!published) warp(features);
  objective_ = evaluate(features);
  return {.objective = objective_,
          .tol = options_.tol,
          .window = window,
          .floor = published ? 0 : negligible * path_.size()};
}

double WarpSolver::weakest_component(const Execution& execution) const {
  double sum = 0;
  for (int n : {0, 1}) {
    const Matrix a = gram_of_rows(coefficients(n).view().transposed(), execution),
                 b = gram_of_rows(basis(n).view(), execution);
    sum += scales_[n] * scales_[n] * weakest_energy(a, b, 0, execution);
  }
  return std::max(sum, std::max(objective_, negligible * path_.size()) / path_.size());
}

WarpedFactorization factorize_warped(const Data& first, const Data& second, WarpPath path,
                                     WarpOptions options, Index max_iterations,
                                     const Execution& execution) {
  WarpSolver solver(first, second, std::move(options), execution);
  solver.start(std::move(path), 0, execution);
  solver.advance(max_iterations, execution);
  return {solver.path(),
          {solver.coefficients(0), solver.coefficients(1)},
          {solver.basis(0), solver.basis(1)},
          {solver.scale(0), solver.scale(1)},
          solver.history(),
          solver.converged()};
}

}  // namespace pynmf
