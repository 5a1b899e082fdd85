#include "models/squared/exchange.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linalg/spans.hpp"

namespace pynmf {
namespace {

// Directions over the frames, as rows, and how much of the residual's square lies along each.
struct Missed {
  Matrix directions;
  std::vector<double> energies;
};

// Subspace iteration on R R', for the residual R = X - W'H, from the worst frames.
Missed largest_residuals(Descent& descent, Index count, const Execution& execution) {
  const Iterate& fit = descent.current();
  const Index frames = fit.w.cols();
  BasisStep step{.rule = BasisStep::Rule::assign, .left = Matrix(count, frames)};
  std::vector<double> errors = descent.frame_errors(execution), energies(count);
  for (Index n = 0; n < count; ++n) {
    const auto worst = std::ranges::max_element(errors);
    step.left(n, worst - errors.begin()) = 1, *worst = -1;
  }
  // R R' = X X' - C'W - W'(C - GW), with C = HX' and G = HH'.
  const Matrix slope =
      minus(fit.sums.cross, multiply(fit.sums.gram.view(), fit.w.view(), execution));
  for (int round = 0; round < 3; ++round) {
    const auto through = [&](const Matrix& a, const Matrix& b) {
      return multiply(
          Tiled<double>(a.view()).project(std::as_const(step.left).view(), execution).view(),
          b.view(), execution);
    };
    Matrix product =
        minus(minus(descent.probe(step, execution).cross, through(fit.sums.cross, fit.w)),
              through(fit.w, slope));
    for (Index n = 0; n < count; ++n)
      energies[n] = std::sqrt(inner(product.row(n), product.row(n), frames));
    orthonormalize(step.left = std::move(product), execution);
  }
  return {std::move(step.left), std::move(energies)};
}

// W with one more row for each direction: its larger side, at about the size of the residual there.
Matrix extended(const Matrix& w, const Missed& missed) {
  const Index frames = w.cols();
  Matrix out(w.rows() + missed.directions.rows(), frames);
  std::copy_n(w.data(), w.size(), out.data());
  for (Index n = 0; n < missed.directions.rows(); ++n) {
    const double* const row = missed.directions.row(n);
    const double scale =
        std::copysign(std::sqrt(missed.energies[n]),
                      sum_of(frames, [&](Index t) { return row[t] * std::abs(row[t]); }));
    for (Index t = 0; t < frames; ++t) out(w.rows() + n, t) = std::max(0.0, scale * row[t]);
  }
  return out;
}

}  // namespace

void prune(Descent& descent, Index rank, const Execution& execution) {
  const Iterate& fit = descent.current();
  Matrix w = fit.w, inverted = safe_inverse(fit.sums.gram, 1e-4, execution),
         own = safe_inverse(fit.own_gram, 1e-6, execution);
  const Index total = w.rows(), frames = w.cols();
  std::vector<Index> kept(total);
  std::iota(kept.begin(), kept.end(), 0);
  while (Index(kept.size()) > rank) {
    const auto cheapest =
        std::ranges::min_element(kept, {}, [&](Index k) { return 1 / own(k, k) / inverted(k, k); });
    const Index gone = *cheapest;
    kept.erase(cheapest);
    for (const Index k : kept) {
      const double share = inverted(k, gone) / inverted(gone, gone);
      for (Index t = 0; t < frames; ++t) w(k, t) -= share * w(gone, t);
      for (const Index j : kept) {
        inverted(k, j) -= share * inverted(gone, j);
        own(k, j) -= own(k, gone) / own(gone, gone) * own(gone, j);
      }
    }
  }
  Matrix out(rank, frames);
  for (Index k = 0; k < rank; ++k)
    for (Index t = 0; t < frames; ++t) out(k, t) = std::max(0.0, w(kept[k], t));
  descent.start_from_coefficients(std::move(out), execution);
}

void drop_components(Descent& descent, const Execution& execution) {
  for (bool lower = true; lower;) {
    const Iterate& fit = descent.current();
    Index weakest = -1;
    const auto energy = [&](Index k) { return fit.own_gram(k, k) * fit.sums.gram(k, k); };
    for (Index k = 0; k < fit.w.rows(); ++k)
      if (energy(k) > 0 && (weakest < 0 || energy(k) < energy(weakest))) weakest = k;
    lower = weakest >= 0 && descent.attempt([&] {
      Matrix w = fit.w;
      std::fill_n(w.row(weakest), w.cols(), 0);
      descent.start_from_coefficients(std::move(w), execution);
      descent.advance(4, execution);
    });
  }
}

double exchange_components(Descent& descent, const Execution& execution) {
  const Index rank = descent.current().w.rows(), frames = descent.current().w.cols();
  const Index count = std::min<Index>(2 + rank / 8, frames);
  for (Index round = 1;; ++round) {
    const double before = descent.objective(), weakest = descent.weakest_energy(execution);
    if (before < weakest) return 0;
    const Missed missed = largest_residuals(descent, count, execution);
    const double most = std::ranges::max(missed.energies);
    const double rows = frames, cols = descent.source->layout.cols;
    const double beyond_noise =
        most - before * std::pow(1 / std::sqrt(rows) + 1 / std::sqrt(cols), 2);
    const double least = descent.weakest_component(execution) > weakest ? 0.05 * before : 0;
    if (!(most > 1.2 * weakest + least)) return beyond_noise;
    descent.attempt([&] {
      descent.start_from_coefficients(extended(descent.current().w, missed), execution);
      descent.advance(8, execution);
      prune(descent, rank, execution);
      descent.advance(8, execution);
    });
    if (round == rank || !(descent.objective() < before - 0.1 * most)) return beyond_noise;
  }
}

}  // namespace pynmf
