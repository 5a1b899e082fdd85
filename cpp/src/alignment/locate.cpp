// Unless b is a copy of some frames of a, two searches propose a place. One compares how the pixels
// change, over all places at once, and is the surer where the clips look alike. The other tries
// windows of many sizes, and needs nothing in common.
#include "alignment/locate.hpp"

#include <algorithm>
#include <cmath>

#include "alignment/copy.hpp"
#include "alignment/jobs.hpp"
#include "alignment/weighing.hpp"
#include "pynmf/soft_warp.hpp"
#include "runtime/memory.hpp"

namespace pynmf::alignment {
namespace {

// The weights of the costs by pixels, for all renderings together.
constexpr double state_weight = 0.25, change_weight = 0.12, speed_weight = 0.6, flow_weight = 0.06;
constexpr double left_out = -0.12;  // The cost of a frame of a outside the path, above the mean.
constexpr float skip = 2.8f, hold = 1;  // The costs of a step in a alone, and in b alone.

constexpr double window_ratios[] = {0.5, 0.7, 1, 1.4, 2};  // To the length of b.
constexpr double window_step = 0.33, window_margin = 0.3;  // As shares of the window.
constexpr double anchor_density = 0.5;
constexpr int rounds = 4;

// The best of many windows has a low energy by chance, the more so the shorter b is. It must beat
// the place that the pixels propose by (this / frames of b)^2, and more as the pixels explain more.
constexpr double chance_frames = 28, pixel_credit = 8;
// A direct energy below this comes of a near copy, and not of chance. The energy alone then
// decides.
constexpr double sure_energy = -3.5;

// From the median first frame of the paths to their median last one.
FrameRange covered(View<const float> probabilities) {
  const auto median = [&](Index col) {
    double total = 0, sum = 0;
    for (Index i = 0; i < probabilities.rows; ++i) total += probabilities(i, col);
    Index i = 0;
    while ((sum += probabilities(i, col)) < total / 2) ++i;
    return i;
  };
  const Index first = std::min(median(0), probabilities.rows - 2);
  return {first, std::max<Index>(median(probabilities.cols - 1) - first + 1, 2)};
}

// The squared difference of speeds, on a scale that saturates above a's usual one.
Factors speed_costs(const Features& a, const Features& b) {
  const auto squares = [](const Features& clip) {
    return squared_lengths(
        times(slope(clip.components.weighted(1), step_width), std::sqrt(clip.contrast)));
  };
  const std::vector<float> of_a = squares(a), of_b = squares(b);
  const double usual = mean(of_a) / 2 + tiny;
  Factors costs{Floats(std::ssize(of_a), 3, 1), Floats(std::ssize(of_b), 3, 1)};
  for (Index t = 0; t < std::ssize(of_a); ++t) {
    costs.left(t, 0) = float(of_a[t] / (of_a[t] + usual));
    costs.left(t, 2) = -2 * std::sqrt(costs.left(t, 0));
  }
  for (Index t = 0; t < std::ssize(of_b); ++t) {
    costs.right(t, 1) = float(of_b[t] / (of_b[t] + usual));
    costs.right(t, 2) = std::sqrt(costs.right(t, 1));
  }
  return costs;
}

// Both clips are measured on the axes of a, half whitened: an excerpt's own would be biased to it.
FrameRange locate_by_pixels(const Clip& a, const Clip& b, const Execution& execution) {
  std::vector<Factors> costs;
  std::vector<double> weights;
  const auto add = [&](double weight, Factors term) {
    weights.push_back(weight), costs.push_back(std::move(term));
  };
  const auto agreement = [](const Floats& x, const Floats& y) {
    return Factors{times(scaled(softly_unit(x)), -1), scaled(softly_unit(y))};
  };
  const double share = 1.0 / a.renderings.size();
  for (size_t n = 0; n < a.renderings.size(); ++n) {
    const Components &x = a.renderings[n].components, &y = b.renderings[n].components;
    std::vector<float> whitening = x.values;
    for (float& value : whitening) value = float(1 / std::sqrt(value + 1e-3 * x.values[0] + tiny));
    const Floats overlap = product(y.axes, x.axes.transposed(), execution);
    const Floats of_a = times_columns(x.weighted(1), whitening),
                 of_b = times_columns(product(y.weighted(1), overlap, execution), whitening);
    add(share * state_weight, agreement(of_a, of_b));
    add(share * change_weight, agreement(slope(of_a, step_width), slope(of_b, step_width)));
    add(share * speed_weight, speed_costs(a.renderings[n], b.renderings[n]));
  }
  if (a.flow.cols()) add(flow_weight, {times(a.flow, -1), b.flow});

  std::vector<const Factors*> terms;
  double typical = 0;
  for (size_t n = 0; n < costs.size(); ++n) {
    terms.push_back(&costs[n]);
    typical += weights[n] * dot(mean_row(costs[n].left, execution).all(),
                                mean_row(costs[n].right, execution).all());
  }
  const Buffer<float> room(a.length() * b.length());
  const View<float> cells{room.data(), a.length(), b.length()};
  fill_costs(terms, weights, -typical - left_out, cells, execution);
  soft_warp_within(cells, Floats(cells.rows, 1, skip), Floats(cells.cols, 1, hold), execution);
  return covered(cells);
}

std::vector<FrameRange> windows_in(Index length, Index sought) {
  std::vector<FrameRange> windows;
  for (const double ratio : window_ratios) {
    const Index count = std::clamp<Index>(std::lround(ratio * sought), 2, length);
    if (!windows.empty() && windows.back().count == count) continue;
    const Index steps = Index(std::ceil((length - count) / std::max(window_step * count, 1.0)));
    for (Index k = 0; k <= steps; ++k)
      windows.push_back({steps ? k * (length - count) / steps : 0, count});
  }
  return windows;
}

struct Place {
  FrameRange frames;
  Energy energy;
};

// Begins with b stretched over the window, and lets the ends move into a margin around it.
Place settle(Excerpt excerpt, FrameRange window, const Clip& b, const Execution& execution) {
  const Index margin = Index(window_margin * window.count) + 1;
  const Index first = std::max<Index>(window.first - margin, 0);
  const Index last = std::min(window.first + window.count + margin, excerpt.frames.count);
  excerpt.frames = {first, last - first};
  window.first -= first;
  const Clip a = std::move(clips_of({&excerpt, 1}, execution).front());
  Floats cells(a.length(), b.length());
  guess_by_anchors(anchor_cues(a, window, b, anchor_density, execution),
                   cells.view().block(window.first, 0, window.count, b.length()), execution);
  std::vector<Cue> cues = direct_cues(a, b, execution);
  std::ranges::move(relation_cues(a, b), std::back_inserter(cues));
  const Energy energy = refine(a, b, cues, Ends::anywhere_in_a, rounds, cells.view(), execution);
  const FrameRange found = covered(cells);
  return {{first + found.first, found.count}, energy};
}

}  // namespace

FrameRange locate(const Excerpt& whole, const Clip& a, const Excerpt& part, const Clip& b,
                  const Execution& execution) {
  if (comparable(a, b)) {
    const Floats& axes = a.renderings.back().components.axes;
    if (const auto copy = locate_copy(whole.thumbnails.back(), axes, part.thumbnails.back(),
                                      whole.images, execution))
      return *copy;
  }
  if (a.length() <= 2 || b.length() == 1) return {0, a.length()};  // Nothing moves to go by.
  const std::vector<FrameRange> windows = windows_in(a.length(), b.length());
  std::vector<Place> places(windows.size());
  const double flops = flops_per_cell * windows.back().count * b.length() + 2e7;
  for_each_job(execution, std::ssize(windows), flops, [&](Index n, const Execution& own) {
    places[n] = settle(whole, windows[n], b, own);
  });
  const Place best =
      std::ranges::min(places, {}, [](const Place& place) { return place.energy.total; });
  if (!comparable(a, b)) return best.frames;
  const FrameRange seen = locate_by_pixels(a, b, execution);
  const Place settled = settle(whole, seen, b, execution);
  const double lead = settled.energy.total - best.energy.total;
  if (std::min(settled.energy.direct, best.energy.direct) < sure_energy)
    return lead > 0 ? best.frames : settled.frames;
  const double margin =
      std::pow(chance_frames / b.length(), 2) - pixel_credit * settled.energy.direct;
  return lead > margin ? best.frames : seen;
}

}  // namespace pynmf::alignment
