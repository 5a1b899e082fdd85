#include "pynmf/time_warped.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "fit/weakest.hpp"
#include "pynmf/linalg.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

constexpr int window = 3;            // The iterations over which progress is averaged.
constexpr double negligible = 1e-3;  // As a share of the variance.
constexpr int settling_steps = 3;    // Of the other bases, before the coefficients may move.

bool moderate(double value) { return value >= 0 && value <= 1e30; }

using SourceList = std::vector<std::shared_ptr<Source>>;

GroupOptions checked(GroupOptions options, const SourceList& sources) {
  require_that(sources.size() >= 2, "a joint fit needs at least two sequences");
  require_that(moderate(options.coupling), "coupling must be from 0 to 1e30");
  require_that(moderate(options.step_penalty), "step_penalty must be from 0 to 1e30");
  require_that(options.tol >= 0, "tol must be at least 0");
  if (options.penalties.empty()) options.penalties.resize(sources.size());
  if (options.guides.empty()) options.guides.resize(sources.size());
  require_that(
      options.penalties.size() == sources.size() && options.guides.size() == sources.size(),
      "penalties and guides must be given for each sequence, or for none");
  for (size_t n = 0; n < sources.size(); ++n) {
    require_that(std::ranges::count(sources, sources[n]) == 1,
                 "each sequence needs a source of its own");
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

SourceList sources_of(const std::vector<Data>& data, const Execution& execution) {
  SourceList sources;
  for (const Data& sequence : data)
    sources.push_back(Dataset(sequence, execution).source(false, execution));
  return sources;
}

GroupOptions for_group(WarpOptions pair) {
  return {pair.rank,
          {std::move(pair.penalties[0]), std::move(pair.penalties[1])},
          pair.coupling,
          pair.step_penalty,
          {std::move(pair.guides[0]), std::move(pair.guides[1])},
          pair.method,
          pair.tol};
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

// For how many ticks each frame is shown.
std::vector<double> visits(const std::vector<Index>& frames) {
  std::vector<double> counts(frames.back() + 1);
  for (const Index t : frames) ++counts[t];
  return counts;
}

// Adds factor * rows[from[tick]] to sums[to[tick]], for each tick.
void add_matched(const Matrix& rows, const std::vector<Index>& from, double factor,
                 const std::vector<Index>& to, Matrix& sums) {
  for (size_t tick = 0; tick < from.size(); ++tick)
    for (Index k = 0; k < rows.cols(); ++k) sums(to[tick], k) += factor * rows(from[tick], k);
}

}  // namespace

GroupSolver::GroupSolver(const std::vector<Data>& data, GroupOptions options,
                         const Execution& execution)
    : GroupSolver(sources_of(data, execution), std::move(options), execution) {}

GroupSolver::GroupSolver(const SourceList& sources, GroupOptions options,
                         const Execution& execution)
    : options_(checked(std::move(options), sources)) {
  const Method method = options_.method;
  for (size_t n = 0; n < sources.size(); ++n) {
    layouts_.push_back(sources[n]->layout);
    solvers_.emplace_back(sources[n], Options{options_.rank, options_.penalties[n], method, 0});
    scales_.push_back(method == Method::published ? 1
                                                  : unit_variance_scale(*sources[n], execution));
  }
}

void GroupSolver::start(GroupPath path, std::uint64_t seed, const Execution& execution) {
  std::vector<Index> lengths;
  for (const Layout& layout : layouts_) lengths.push_back(layout.rows);
  check_path(path, lengths);
  path_.clear();
  restart();
  solvers_[0].start(seed, execution);

  const Matrix first = coefficients(0);
  for (int n = 1; n < size(); ++n) {
    Matrix carried(lengths[n], options_.rank);
    add_matched(first, path[0], scales_[0] / scales_[n], path[n], carried);
    const std::vector<double> counts = visits(path[n]);
    for (Index t = 0; t < carried.rows(); ++t)
      for (Index k = 0; k < carried.cols(); ++k) carried(t, k) /= counts[t];
    const Matrix flat(options_.rank, layouts_[n].cols, 1 / std::sqrt(layouts_[n].cols));
    solvers_[n].start_from(carried.view(), flat.view(), execution);
    for (int step = 0; step < settling_steps; ++step) solvers_[n].update_basis(execution);
  }
  path_ = std::move(path);
  objective_ = group_cost(warp_features(), path_, warp_options(true, execution)) + penalties();
}

// With M the mean of the other sequences, J depends on W through 2 (N - 1) / N coupling |W - M|^2.
// This is in the units of sequence n. The constant makes its solver's objective a sum of squares.
Coupling GroupSolver::coupling_for(int n) const {
  if (options_.coupling == 0) return {visits(path_[n])};
  std::vector<Index> ticks(path_[n].size());
  std::iota(ticks.begin(), ticks.end(), 0);
  Matrix others(std::ssize(ticks), options_.rank), pull(layouts_[n].rows, options_.rank);
  for (int m = 0; m < size(); ++m)
    if (m != n)
      add_matched(coefficients(m), path_[m], scales_[m] / scales_[n] / (size() - 1), ticks, others);
  const double strength = 2 * options_.coupling * (size() - 1) / size();
  add_matched(others, ticks, strength, path_[n], pull);
  const double squares =
      std::inner_product(others.data(), others.data() + others.size(), others.data(), 0.0);
  return {visits(path_[n]), strength, std::move(pull), strength * squares};
}

// With these rows and options, group_cost() is J without its penalties.
std::vector<Matrix> GroupSolver::warp_features() const {
  std::vector<Matrix> series;
  for (int n = 0; n < size(); ++n) {
    const Matrix codes = coefficients(n), &guide = options_.guides[n];
    const double factor = std::sqrt(options_.coupling) * scales_[n];
    Matrix& features = series.emplace_back(codes.rows(), codes.cols() + guide.cols());
    for (Index t = 0; t < codes.rows(); ++t) {
      for (Index k = 0; k < codes.cols(); ++k) features(t, k) = factor * codes(t, k);
      for (Index k = 0; k < guide.cols(); ++k) features(t, codes.cols() + k) = guide(t, k);
    }
  }
  return series;
}

GroupWarpOptions GroupSolver::warp_options(bool with_errors, const Execution& execution) const {
  GroupWarpOptions options{.wait_penalty = options_.step_penalty, .start = path_};
  for (int n = 0; n < size() && with_errors; ++n)
    for (double& error : options.prices.emplace_back(solvers_[n].frame_errors(execution)))
      error *= scales_[n] * scales_[n];
  return options;
}

double GroupSolver::penalties() const {
  double total = 0;
  for (int n = 0; n < size(); ++n) {
    const Penalty& penalty = options_.penalties[n];
    if (penalty.precision.empty()) continue;
    const Matrix columns(coefficients(n).view().transposed());
    for (Index k = 0; k < columns.rows(); ++k)
      total += penalty.weight * scales_[n] * scales_[n] * penalty.precision.energy(columns.row(k));
  }
  return total;
}

// As published, the DTW step comes first, and each sequence follows the others' previous iterate.
Progress GroupSolver::step(const Execution& execution) {
  require_that(!path_.empty(), "the solver has no start");
  const bool published = options_.method == Method::published;
  if (published) path_ = warp_group(warp_features(), warp_options(false, execution), execution);
  std::vector<Coupling> earlier;
  for (int n = 0; n < size() && published; ++n) earlier.push_back(coupling_for(n));
  for (int n = 0; n < size(); ++n) {
    solvers_[n].couple(published ? std::move(earlier[n]) : coupling_for(n), execution);
    solvers_[n].advance(1, execution);
  }
  const std::vector<Matrix> features = warp_features();
  const GroupWarpOptions options = warp_options(true, execution);
  if (!published) path_ = warp_group(features, options, execution);
  objective_ = group_cost(features, path_, options) + penalties();
  return {.objective = objective_,
          .tol = options_.tol,
          .window = window,
          .floor = published ? 0 : negligible * path_[0].size()};
}

double GroupSolver::weakest_component(const Execution& execution) const {
  double sum = 0;
  for (int n = 0; n < size(); ++n) {
    const Matrix a = gram_of_rows(coefficients(n).view().transposed(), execution),
                 b = gram_of_rows(basis(n).view(), execution);
    sum += scales_[n] * scales_[n] * weakest_energy(a, b, 0, execution);
  }
  const double ticks = path_[0].size();
  return std::max(sum, std::max(objective_, negligible * ticks) / ticks);
}

WarpSolver::WarpSolver(const Data& first, const Data& second, WarpOptions options,
                       const Execution& execution)
    : GroupSolver(std::vector{first, second}, for_group(std::move(options)), execution) {}

WarpSolver::WarpSolver(const Sources& sources, WarpOptions options, const Execution& execution)
    : GroupSolver(SourceList{sources[0], sources[1]}, for_group(std::move(options)), execution) {}

void WarpSolver::start(const WarpPath& path, std::uint64_t seed, const Execution& execution) {
  GroupPath frames(2);
  for (const auto& [i, j] : path) frames[0].push_back(i), frames[1].push_back(j);
  GroupSolver::start(std::move(frames), seed, execution);
}

WarpPath WarpSolver::path() const {
  const GroupPath& frames = GroupSolver::path();
  WarpPath cells(frames.empty() ? 0 : frames[0].size());
  for (size_t tick = 0; tick < cells.size(); ++tick)
    cells[tick] = {frames[0][tick], frames[1][tick]};
  return cells;
}

GroupFactorization factorize_group(const std::vector<Data>& data, GroupPath path,
                                   GroupOptions options, Index max_iterations,
                                   const Execution& execution) {
  GroupSolver solver(data, std::move(options), execution);
  solver.start(std::move(path), 0, execution);
  solver.advance(max_iterations, execution);
  GroupFactorization fit{solver.path(), {}, {}, {}, solver.history(), solver.converged()};
  for (int n = 0; n < solver.size(); ++n) {
    fit.coefficients.push_back(solver.coefficients(n));
    fit.bases.push_back(solver.basis(n));
    fit.scales.push_back(solver.scale(n));
  }
  return fit;
}

WarpedFactorization factorize_warped(const Data& first, const Data& second, WarpPath path,
                                     WarpOptions options, Index max_iterations,
                                     const Execution& execution) {
  WarpSolver solver(first, second, std::move(options), execution);
  solver.start(path, 0, execution);
  solver.advance(max_iterations, execution);
  return {solver.path(),
          {solver.coefficients(0), solver.coefficients(1)},
          {solver.basis(0), solver.basis(1)},
          {solver.scale(0), solver.scale(1)},
          solver.history(),
          solver.converged()};
}

}  // namespace pynmf
