#include "models/squared/start.hpp"

#include <algorithm>
#include <numeric>

#include "data/compressed.hpp"
#include "data/sampling.hpp"
#include "fit/random.hpp"
#include "linalg/spans.hpp"
#include "models/squared/exchange.hpp"
#include "models/squared/picks.hpp"

namespace pynmf {
namespace {

constexpr double rough_tol = 1e-3;

// Sparse data has many local minima, which differ in the clusters that they find. So it starts
// with spare components, and keeps the most useful.
void start_alone(Descent& descent, Index rank, bool sparse, std::uint64_t seed,
                 const Execution& execution) {
  if (!sparse || descent.model.method != Method::cd)
    return start_from_picks(descent, rank, seed, execution);
  start_from_picks(descent, rank + 2 + 3 * rank / 10, seed, execution);
  descent.advance(4, execution);
  prune(descent, rank, execution);
}

// Iterates while J itself falls quickly. The factors are left to settle later.
void lower_roughly(Descent& descent, const Execution& execution) {
  constexpr Index laps = 5;
  for (Index done = 0; done < 100; done += laps) {
    const double before = descent.objective();
    descent.advance(laps, execution);
    if (before - descent.objective() <= laps * 2e-4 * before) return;
  }
}

// With less left than any component explains, no other set of components could do much better.
bool is_clear_cut(const Descent& descent, const Execution& execution) {
  return descent.objective() < descent.weakest_energy(execution);
}

// Tries up to nine other starts for a few iterations each, if that is cheap.
void race(Descent& descent, std::uint64_t seed, const Execution& execution) {
  constexpr Index laps = 15;
  const Layout& layout = descent.source->layout;
  const Index rank = descent.current().w.rows();
  const double cost = rank * (layout.density * layout.rows * layout.cols +
                              10.0 * rank * (layout.rows + layout.cols));
  const Index rivals = Index(std::min(9.0, 4e6 / cost));
  if (rivals == 0 || rank == 1) return;
  for (const Index iterations : {Index(4), laps - 4}) {
    descent.advance(iterations, execution);
    if (is_clear_cut(descent, execution)) return;
  }
  for (Index n = 1; n <= rivals; ++n) {
    descent.attempt([&] {
      start_from_picks(descent, rank, 1000003 * seed + n, execution);
      descent.advance(laps, execution);
    });
  }
}

// How much each column bears on the fit: by its leverage on H, and by what W leaves of it. In a
// video that is the few pixels that move, and an even sample has too few of them.
std::vector<double> importance_of_columns(Descent& descent, const Execution& execution) {
  constexpr Index probes = 8;
  Source& source = *descent.source;
  const Iterate& fit = descent.current();
  const Index rank = fit.w.rows(), cols = source.layout.cols;
  std::vector<double> importance(cols, 0.3);
  if (descent.model.basis_shrinkage.l1 > 0) return importance;  // It needs columns of one scale.

  Matrix basis = source.read_basis(),
         directions = Random(0).matrix(rank + probes, fit.w.cols(), -1);
  std::copy_n(fit.w.data(), fit.w.size(), directions.data());
  orthonormalize(directions, execution);
  const Sums sums =
      descent.probe({.rule = BasisStep::Rule::assign,
                     .left = Matrix(directions.view().block(rank, 0, probes, fit.w.cols()))},
                    execution);
  source.accept();
  const Matrix sketch = source.read_basis();
  source.write_basis(basis.view(), std::vector<double>(rank, 1));
  const double total = sum_of(probes, [&](Index n) { return sums.gram(n, n); }) + 1e-300;
  for (Index n = 0; n < probes; ++n)
    for (Index j = 0; j < cols; ++j) importance[j] += std::pow(sketch(n, j), 2) / total * cols;
  scale_rows(basis, fit.rescale, execution);
  add_leverages(basis, fit.sums.gram, importance, execution);
  return importance;
}

}  // namespace

void Start::add_level(const Descent& descent, std::shared_ptr<Source> source, Index rank,
                      Index stride) {
  const Layout& layout = descent.source->layout;
  Model model = descent.model;
  model.basis_shrinkage.l1 *= std::sqrt(stride);
  model.coefficients.sizes = {};
  model.tol = rough_tol, model.rough = true;
  // A thorough fit to few columns for each component spends its time on their noise.
  const bool ample = stride == 1 || layout.density * layout.cols >= 40.0 * rank * stride;
  model.thorough = levels_.empty() && ample;
  levels_.push_back(std::make_unique<Descent>(std::move(source), std::move(model)));
}

void Start::take_samples(const Descent& descent, std::vector<double> importance, Index rank,
                         const Execution& execution) {
  levels_.clear();
  for (auto& sample : nested_samples(*descent.source, std::move(importance), strides_, execution))
    add_level(descent, std::move(sample), rank, strides_[levels_.size()]);
}

Start::Start(Descent& descent, Index rank, std::uint64_t seed, const Execution& execution)
    : seed_(seed) {
  const Layout layout = descent.source->layout;
  // No cheaper form is larger than a matrix of `height` rows. Three samples are enough: after
  // those, a larger one changes W too little to repay its reading.
  if (descent.model.method == Method::cd) {
    const Index height = 2 * rank + 20, fewest = std::max<Index>(1000, 20 * rank);
    Index stride = Index(layout.density * layout.cols / fewest);
    for (; stride >= 3 && layout.density * layout.rows <= stride * height && strides_.size() < 3;
         stride /= 4)
      strides_.push_back(stride);
    if (!strides_.empty())
      take_samples(descent, std::vector<double>(layout.cols, 1), rank, execution);
    if (levels_.empty()) strides_.clear();
    if (levels_.empty() && layout.density == 1 && std::min(layout.rows, layout.cols) >= 3 * height)
      add_level(descent, compressed(*descent.source, height, execution), rank, 1);
  }

  start_alone(levels_.empty() ? descent : *levels_[0], rank, layout.density < 1, seed, execution);
  for (size_t n = 0; n < levels_.size(); ++n) {
    if (strides_.empty())
      lower_roughly(*levels_[n], execution);
    else
      levels_[n]->advance(n == 0 ? 100 : n == 1 ? 30 : 10, execution);
    Descent& next = n + 1 < levels_.size() ? *levels_[n + 1] : descent;
    next.start_from_coefficients(levels_[n]->current().w, execution);
  }
}

bool Start::finish(Descent& descent, const Execution& execution) {
  if (descent.model.method != Method::cd) return false;
  const double given = descent.model.tol, tol = given > 0 ? given : Options().tol;
  descent.model.tol = rough_tol, descent.model.rough = true;
  if (!strides_.empty()) {
    const Matrix& w = descent.current().w;
    take_samples(descent, importance_of_columns(descent, execution), w.rows(), execution);
    levels_[0]->start_from_coefficients(w, execution);
  }
  if (!levels_.empty()) levels_[0]->advance(100, execution);
  Descent& first = levels_.empty() ? descent : *levels_[0];
  race(first, seed_, execution);
  descent.model.missed = exchange_components(first, execution);

  for (size_t n = 0; n < levels_.size(); ++n) {
    Descent& level = *levels_[n];
    if (n > 0) level.start_from_coefficients(levels_[n - 1]->current().w, execution);
    level.model.missed = descent.model.missed;
    // A compression is true to X, so it is fitted further than a sample deserves.
    level.set_tol(tol * (strides_.empty() ? 0.03 : 0.1));
    level.advance(strides_.empty() ? 1000 : 25 * std::min<Index>(strides_[n], 100), execution);
  }
  const double before = descent.objective();
  const bool moved = !levels_.empty() && descent.attempt([&] {
    descent.start_from_coefficients(levels_.back()->current().w, execution);
    descent.update_coefficients(execution);
    for (int n = 0; n < 2 && descent.objective() >= before; ++n) descent.step(execution);
  });
  levels_.clear();
  if (descent.model.basis_shrinkage.l1 + descent.model.coefficients.shrinkage.l1 > 0)
    drop_components(descent, execution);
  descent.model.tol = given, descent.model.rough = false;
  return moved;
}

}  // namespace pynmf
