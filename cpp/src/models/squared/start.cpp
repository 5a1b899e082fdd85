#include "models/squared/start.hpp"

#include <algorithm>
#include <numeric>

#include "data/compressed.hpp"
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

}  // namespace

Start::Start(Descent& descent, Index rank, std::uint64_t seed, const Execution& execution)
    : seed_(seed) {
  const Layout layout = descent.source->layout;
  const auto add_level = [&](std::shared_ptr<Source> source, Index stride) {
    Model model = descent.model;
    model.coefficients.shrinkage.l1 /= stride, model.coefficients.shrinkage.l2 /= stride;
    model.coefficients.sizes = {};
    model.tol = rough_tol, model.rough = true;
    // A thorough fit to few columns for each component fits their noise, by a W that is so badly
    // conditioned that H is slow to follow it on X.
    const bool ample = stride == 1 || layout.density * layout.cols >= 40.0 * rank * stride;
    model.thorough = levels_.empty() && ample;
    levels_.push_back(std::make_unique<Descent>(std::move(source), std::move(model)));
  };

  // No cheaper form is larger than a matrix of `height` rows. Three samples are enough: after
  // those, a larger one changes W too little to repay its reading.
  if (descent.model.method == Method::cd) {
    const Index height = 2 * rank + 20, fewest = std::max<Index>(1000, 20 * rank);
    Index stride = Index(layout.density * layout.cols / fewest);
    for (; stride >= 3 && layout.density * layout.rows <= stride * height && levels_.size() < 3;
         stride /= 4)
      add_level(descent.source->sample(stride), stride);
    if (levels_.empty() && layout.density == 1 && std::min(layout.rows, layout.cols) >= 3 * height)
      add_level(compressed(*descent.source, height, execution), 1);
  }

  start_alone(levels_.empty() ? descent : *levels_[0], rank, layout.density < 1, seed, execution);
  for (size_t n = 0; n < levels_.size(); ++n) {
    levels_[n]->advance(n == 0 ? 100 : n == 1 ? 30 : 10, execution);
    Descent& next = n + 1 < levels_.size() ? *levels_[n + 1] : descent;
    next.start_from_coefficients(levels_[n]->current().w, execution);
  }
}

void Start::finish(Descent& descent, const Execution& execution) {
  if (descent.model.method != Method::cd) return;
  const double given = descent.model.tol, tol = given > 0 ? given : Options().tol;
  Descent& first = levels_.empty() ? descent : *levels_[0];
  descent.model.tol = rough_tol, descent.model.rough = true;
  race(first, seed_, execution);
  // What exchanges could not gain on a cheaper form, they are not tried for again on X.
  const double margin = std::max(1.2, 1.5 * exchange_components(first, 1.2, execution));

  for (size_t n = 0; n < levels_.size(); ++n) {
    Descent& level = *levels_[n];
    if (n > 0) level.start_from_coefficients(levels_[n - 1]->current().w, execution);
    // A compression is true to X, so it is fitted far further than a sample deserves.
    const Index stride = descent.source->layout.cols / level.source->layout.cols;
    level.set_tol(tol * (stride == 1 ? 0.03 : 0.5));
    level.advance(stride == 1 ? 1000 : 10 * std::min<Index>(stride, 100), execution);
  }
  if (!levels_.empty()) {
    const double before = descent.objective();
    descent.attempt([&] {
      descent.start_from_coefficients(levels_.back()->current().w, execution);
      for (int n = 0; n < 3 && (n == 0 || descent.objective() >= before); ++n)
        descent.step(execution);
    });
    levels_.clear();
    exchange_components(descent, margin, execution);
  }
  if (descent.model.basis_shrinkage.l1 + descent.model.coefficients.shrinkage.l1 > 0)
    drop_components(descent, execution);
  descent.model.tol = given, descent.model.rough = false;
}

}  // namespace pynmf
