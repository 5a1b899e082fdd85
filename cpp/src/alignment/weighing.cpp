#include "alignment/weighing.hpp"

#include <algorithm>
#include <cmath>

#include "pynmf/soft_warp.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::alignment {
namespace {

constexpr double least_variance = 0.004;
constexpr double stall =
    6.5;  // The cost of letting one clip wait while the other is at full speed.
constexpr float first_stall = 0.7f;  // The same, at any speed, in a first guess.
constexpr double anchor_sharpness = 8;

void guess(std::span<const Cue> cues, std::span<const double> weights, View<float> cells,
           const Execution& execution) {
  std::vector<const Factors*> terms;
  for (const Cue& cue : cues) terms.push_back(&cue.rows);
  fill_costs(terms, weights, 0, cells, execution);
  soft_warp(cells, Floats(cells.rows, 1, first_stall), Floats(cells.cols, 1, first_stall),
            execution);
}

// The median, over the frames of a, of the cost of the best match.
double typical_best(const Factors& costs, View<float> room, const Execution& execution) {
  fill_costs(std::array{&costs}, std::array{1.0}, 0, room, execution);
  std::vector<float> best(room.rows);
  for_each_range(execution, room.rows, 32.0 * room.cols, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i)
      best[i] = std::ranges::min(std::span(&room(i, 0), room.cols));
  });
  std::ranges::sort(best);
  return (best[best.size() / 2] + best[(best.size() - 1) / 2]) / 2;
}

}  // namespace

void guess_by_anchors(std::span<const Cue> anchors, View<float> cells, const Execution& execution) {
  std::vector<double> weights;
  for (const Cue& cue : anchors)
    weights.push_back(anchor_sharpness / anchors.size() /
                      std::max(typical_best(cue.rows, cells, execution), least_variance));
  guess(anchors, weights, cells, execution);
}

void guess_directly(std::span<const Cue> direct, View<float> cells, const Execution& execution) {
  double whole = 0;
  for (const Cue& cue : direct) whole += cue.trust;
  std::vector<double> weights;
  for (const Cue& cue : direct) weights.push_back(cue.trust / whole);
  guess(direct, weights, cells, execution);
}

Energy refine(const Clip& a, const Clip& b, std::span<const Cue> cues, Ends ends, int rounds,
              View<float> cells, const Execution& execution) {
  const Floats stalls_a = times(a.steadiest().activity, stall),
               stalls_b = times(b.steadiest().activity, stall);
  const auto warp = ends == Ends::corners ? soft_warp : soft_warp_within;
  Energy energy;
  for (int round = 0; round < rounds; ++round) {
    const Match match(cells, execution);
    std::vector<Costs> costs;
    for (const Cue& cue : cues) costs.push_back(costs_of(cue, match, execution));
    std::vector<const Factors*> terms;
    std::vector<double> weights;
    double usual = 0;
    energy = {};
    for (size_t n = 0; n < cues.size(); ++n) {
      const auto& [factors, gain, offset, of_match] = costs[n];
      const double cost = std::clamp(of_match, 0.0, 1.0), trust = cues[n].trust;
      const double variance = (cost + least_variance) / (1 + least_variance);
      const double weight = trust * (1 / variance - 1);
      const double evidence = trust * (std::log(variance) - variance + 1);
      terms.push_back(factors ? &*factors : &cues[n].rows);
      weights.push_back(weight * gain);
      usual += weight * (cost - offset);
      energy.total += evidence;
      if (cues[n].kind == Cue::Kind::correlation) energy.direct += evidence;
    }
    // A frame that is left out costs as much as the usual match, so no length is favoured.
    fill_costs(terms, weights, -usual, cells, execution);
    energy.total += warp(cells, stalls_a, stalls_b, execution) / match.votes;
  }
  return energy;
}

}  // namespace pynmf::alignment
