#include "models/squared/picks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fit/random.hpp"

namespace pynmf {
namespace {

using Rule = BasisStep::Rule;

struct Picks {
  Matrix rows;
  bool graded;  // Whether most frames, and one that was picked, are far fainter than the mean.
};

// Rows that each pick a frame, by pivoted Cholesky of the frames' Gram matrix: each is the frame
// furthest from the span of those before it. A pass gives columns of that matrix. Once
// the frames are spanned, the rest are random blends. With a seed, the pivots are drawn at random,
// in proportion to their distance.
Picks pick_frames(Source& source, Index rank, std::uint64_t seed, const Execution& execution) {
  const Index frames = source.layout.rows;
  Random random(seed);

  BasisStep probe{
      .rule = Rule::assign, .left = Matrix(1, frames, 1.0 / frames), .want_norms = true};
  const Sums mean = source.pass(probe, execution);
  probe.want_norms = false;
  const double typical = std::reduce(mean.norms.begin(), mean.norms.end()) / frames;

  Matrix picks(rank, frames), factor(rank, frames);
  const auto faint = [&](double norm) { return norm > 0 && norm < 1e-2 * mean.gram(0, 0); };
  const bool mostly_faint = 2 * std::ranges::count_if(mean.norms, faint) > frames;
  bool graded = false;
  std::vector<double> remaining = mean.norms, explained(frames), weights(rank), scores(frames);
  // Sparse frames are nearly orthogonal, so the runners-up are likely to be the next pivots. Their
  // columns come in the same pass, which costs little more for them.
  const Index batch = source.layout.density < 1 && !seed ? std::min<Index>(16, frames) : 1;
  std::vector<Index> fetched;
  Matrix columns;
  for (Index k = 0; k < rank; ++k) {
    Index pivot = -1;
    double best = 0;
    for (Index t = 0; t < frames; ++t) {
      scores[t] = 0;
      if (remaining[t] <= 10 * source.layout.epsilon * mean.norms[t]) continue;
      double distance = remaining[t];
      if (k == 0)
        distance = std::max(1e-6 * distance,
                            distance - mean.cross(0, t) * mean.cross(0, t) / mean.gram(0, 0));
      // Dim frames count for nearly as much as bright ones, unless they are all but empty.
      double score = distance / (mean.norms[t] + typical);
      if (seed) score /= 1e-300 - std::log(random.uniform());
      if ((scores[t] = score) > best) best = score, pivot = t;
    }
    if (pivot < 0) {
      for (Index t = 0; t < frames; ++t) picks(k, t) = std::pow(random.uniform(), 4) / frames;
      continue;
    }
    picks(k, pivot) = 1;
    graded |= mostly_faint && faint(mean.norms[pivot]);
    if (k + 1 == rank) break;
    if (std::ranges::find(fetched, pivot) == fetched.end()) {
      fetched.resize(std::min(batch, rank - k - 1));
      probe.left = Matrix(std::ssize(fetched), frames);
      for (Index n = 0; n < probe.left.rows(); ++n) {
        fetched[n] = n == 0 ? pivot : std::ranges::max_element(scores) - scores.begin();
        scores[fetched[n]] = -1, probe.left(n, fetched[n]) = 1;
      }
      columns = source.pass(probe, execution).cross;
    }
    const double* const column = columns.row(std::ranges::find(fetched, pivot) - fetched.begin());
    for (Index j = 0; j < k; ++j) weights[j] = factor(j, pivot);
    kernels<TileKernels<double>>().combine(weights.data(), factor.view().block(0, 0, k, frames),
                                           explained.data());
    const double scale = 1 / std::sqrt(remaining[pivot]);
    for (Index t = 0; t < frames; ++t) {
      factor(k, t) = (column[t] - explained[t]) * scale;
      remaining[t] -= factor(k, t) * factor(k, t);
    }
    remaining[pivot] = 0;
  }
  return {std::move(picks), graded};
}

}  // namespace

// Each image is a picked frame plus the mean frame, and W is fitted only roughly. The exact fit of
// pure frames is a trap: every component holds on to the noise of its own frame. But it is
// right for frames of very different sizes, where anything rougher would swamp the faint ones.
void start_from_picks(Descent& descent, Index rank, std::uint64_t seed,
                      const Execution& execution) {
  const Index frames = descent.source->layout.rows;
  const bool multiplies = descent.model.method != Method::cd;
  Picks picks = pick_frames(*descent.source, rank, seed, execution);
  const double blend = multiplies ? 0.05 : picks.graded ? 0 : 1;
  BasisStep step{.rule = Rule::assign, .left = std::move(picks.rows)};
  for (double& weight : std::span(step.left.data(), step.left.size())) weight += blend / frames;
  descent.start_with(Matrix(rank, frames), std::move(step), execution);

  const Sums& sums = descent.current().sums;
  Matrix w(rank, frames);
  if (blend == 0)
    Nnls(sums.gram).solve(sums.cross.view(), w.view(), execution);
  else
    descend(sums.gram, sums.cross.view(), w.view(), 10, 0, execution);
  // Multiplicative updates are slow to leave zero, so their start is kept away from it.
  for (Index t = 0; t < frames && multiplies; ++t) {
    double total = 0;
    for (Index k = 0; k < rank; ++k) total += w(k, t);
    for (Index k = 0; k < rank; ++k) w(k, t) += 0.05 * (total / rank - w(k, t));
  }
  descent.set_coefficients(std::move(w), execution);
}

}  // namespace pynmf
