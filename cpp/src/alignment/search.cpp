// From pairs of clips to one clock for all.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "alignment/jobs.hpp"
#include "alignment/locate.hpp"
#include "alignment/pairing.hpp"
#include "alignment/score.hpp"
#include "alignment/weighing.hpp"
#include "pynmf/warp_search.hpp"
#include "runtime/check.hpp"

namespace pynmf {

using namespace alignment;

namespace {

constexpr Index max_references = 8;  // The clips with which every other is compared.
constexpr int averagings = 3;
constexpr double full_score = 0.25;  // A reference that matches the rest less well counts for less.

using Pairs = std::vector<std::array<Index, 2>>;

// The references are spread evenly over the list.
bool is_reference(Index clip, Index count) {
  return clip * max_references % count < max_references;
}

// Each reference with each other clip, once.
Pairs pairs_of(Index count) {
  Pairs pairs;
  for (Index a = 0; a < count; ++a)
    for (Index b = a + 1; b < count; ++b)
      if (is_reference(a, count) || is_reference(b, count)) pairs.push_back({a, b});
  return pairs;
}

double interpolated(const Matrix& values, double place) {
  const Index before = std::min(Index(place), values.rows() - 1);
  const Index after = std::min(before + 1, values.rows() - 1);
  return std::lerp(values(before, 0), values(after, 0), place - before);
}

// Each frame's time becomes the weighted mean time of its matches, itself among them.
std::vector<Matrix> averaged(const std::vector<Matrix>& clocks, std::span<const double> weights,
                             const Pairs& pairs, std::span<const Pairing> pairings) {
  std::vector<Matrix> result = clocks;
  for (size_t n = 0; n < clocks.size(); ++n)
    for (Index t = 0; t < result[n].rows(); ++t) result[n](t, 0) *= weights[n];
  for (size_t k = 0; k < pairs.size(); ++k) {
    for (const int side : {0, 1}) {
      const Index n = pairs[k][side], other = pairs[k][1 - side];
      for (Index t = 0; t < result[n].rows(); ++t)
        result[n](t, 0) +=
            weights[other] * interpolated(clocks[other], pairings[k].places[side][t]);
    }
  }
  return result;
}

// The common clock of clips of these lengths, for weights that sum to 1 over the references.
GroupPath common_clock(std::span<const Index> lengths, std::span<const double> weights,
                       const Pairs& pairs, std::span<const Pairing> pairings,
                       const Execution& execution) {
  std::vector<Matrix> clocks;
  for (const Index length : lengths) {
    Matrix& clock = clocks.emplace_back(length, 1);
    std::iota(clock.data(), clock.data() + length, 0.0);
  }
  for (int round = 0; round < averagings; ++round)
    clocks = averaged(clocks, weights, pairs, pairings);
  return warp_group(clocks, {}, execution);
}

// For each clip, the upper median of its pairs' values.
std::vector<double> medians(Index count, const Pairs& pairs, std::span<const double> values) {
  std::vector<std::vector<double>> by_clip(count);
  for (size_t k = 0; k < pairs.size(); ++k)
    for (const Index n : pairs[k]) by_clip[n].push_back(values[k]);
  std::vector<double> result;
  for (std::vector<double>& own : by_clip) {
    std::ranges::sort(own);
    result.push_back(own[own.size() / 2]);
  }
  return result;
}

// Next to nothing for a stray reference, which would disturb the rest.
std::vector<double> weights_of(std::vector<double> scores) {
  const Index count = std::ssize(scores);
  for (Index n = 0; n < count; ++n)
    scores[n] =
        is_reference(n, count) * (std::pow(std::min(scores[n] / full_score, 1.0), 4) + 1e-4);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& weight : scores) weight /= total;
  return scores;
}

}  // namespace

struct WarpSearch::Implementation {
  std::vector<std::vector<Thumbnails>> thumbnails;
  std::vector<Excerpt> excerpts;
  std::vector<Clip> clips;
};

WarpSearch::WarpSearch(const std::vector<Footage>& footage, const Execution& execution)
    : self_(std::make_unique<Implementation>()) {
  require_that(footage.size() >= 2, "a search needs at least two clips");
  for (const auto& [renderings, images] : footage) {
    require_that(!renderings.empty() && renderings.size() == footage[0].renderings.size(),
                 "all clips must have equally many renderings, and at least one");
    std::vector<Thumbnails>& own = self_->thumbnails.emplace_back();
    for (const Rendering& frames : renderings) {
      own.push_back(thumbnails_of(frames, images, execution));
      require_that(own.back().rows.rows() == own[0].rows.rows() &&
                       own.back().rows.cols() == own[0].rows.cols(),
                   "the renderings of a clip must agree in length and size");
    }
    self_->excerpts.push_back({own, images, {0, own[0].rows.rows()}});
  }
  self_->clips = clips_of(self_->excerpts, execution);
}

WarpSearch::WarpSearch(WarpSearch&&) noexcept = default;
WarpSearch::~WarpSearch() = default;

FrameRange WarpSearch::narrow(const Execution& execution) {
  auto& [thumbnails, excerpts, clips] = *self_;
  Excerpt part = excerpts[0];
  require_that(part.frames.count == thumbnails[0][0].rows.rows(),
               "the first clip is narrowed already");
  part.frames = locate(excerpts[0], clips[0], excerpts[1], clips[1], execution);
  clips[0] = std::move(clips_of({&part, 1}, execution).front());
  excerpts[0] = part;
  return part.frames;
}

SearchResult WarpSearch::run(const Execution& execution) const {
  const std::vector<Clip>& clips = self_->clips;
  std::vector<Index> lengths;
  for (const Clip& clip : clips) lengths.push_back(clip.length());
  const Index count = std::ssize(clips);
  const Pairs pairs = pairs_of(count);
  double cells = 0;
  for (const auto& [a, b] : pairs) cells = std::max(cells, double(lengths[a]) * lengths[b]);
  std::vector<Pairing> pairings(pairs.size());
  std::vector<double> scores(pairs.size());
  const auto compare = [&](Index k, const Execution& own) {
    const auto [a, b] = pairs[k];
    pairings[k] = pair_up(clips[a], clips[b], own);
    const GroupPath path = common_clock(std::array{lengths[a], lengths[b]}, std::array{0.5, 0.5},
                                        {{0, 1}}, {&pairings[k], 1}, own);
    scores[k] = score_of(clips[a], path[0], clips[b], path[1], own);
  };
  for_each_job(execution, std::ssize(pairs), 3 * flops_per_cell * cells, compare);
  scores = medians(count, pairs, scores);
  return {common_clock(lengths, weights_of(scores), pairs, pairings, execution), scores};
}

}  // namespace pynmf
