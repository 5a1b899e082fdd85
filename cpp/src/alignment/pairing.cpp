#include "alignment/pairing.hpp"

#include <algorithm>
#include <cmath>

#include "alignment/jobs.hpp"
#include "alignment/weighing.hpp"
#include "runtime/memory.hpp"

namespace pynmf::alignment {
namespace {

constexpr int rounds = 3;
constexpr double doubt = 0.05;  // Outcomes whose energy is within about this of the best are mixed.

// For each frame, the probability of its matches, and that times their place.
struct Moment {
  double mass = 0, sum = 0;
  void add(double weight, double place) { mass += weight, sum += weight * place; }
};

struct Outcome {
  std::array<std::vector<Moment>, 2> moments;
  double energy = 0;
};

Pairing mixture(std::span<const Outcome> outcomes) {
  const double least = std::ranges::min_element(outcomes, {}, &Outcome::energy)->energy;
  Pairing result;
  for (const int side : {0, 1}) {
    std::vector<Moment> mixed(outcomes.front().moments[side].size());
    for (const auto& [moments, energy] : outcomes) {
      const double weight = std::exp((least - energy) / doubt);
      for (size_t t = 0; t < mixed.size(); ++t)
        mixed[t].add(weight * moments[side][t].mass, moments[side][t].sum / moments[side][t].mass);
    }
    for (const Moment& moment : mixed) result.places[side].push_back(moment.sum / moment.mass);
  }
  return result;
}

}  // namespace

Pairing pair_up(const Clip& a, const Clip& b, const Execution& execution) {
  const Index rows = a.length(), cols = b.length();
  if (std::min(rows, cols) == 1)
    return {{std::vector(rows, (cols - 1) / 2.0), std::vector(cols, (rows - 1) / 2.0)}};

  std::vector<Cue> cues = anchor_cues(a, {0, rows}, b, 1, execution);
  const Index anchors = std::ssize(cues);
  std::ranges::move(direct_cues(a, b, execution), std::back_inserter(cues));
  const Index direct = std::ssize(cues) - anchors;
  std::ranges::move(relation_cues(a, b), std::back_inserter(cues));

  std::vector<Outcome> outcomes(anchors + (direct > 0));
  const auto follow = [&](Index start, const Execution& own) {
    const Buffer<float> room(rows * cols);
    const View<float> cells{room.data(), rows, cols};
    if (start < anchors)
      guess_by_anchors(std::span(cues).subspan(start, 1), cells, own);
    else
      guess_directly(std::span(cues).subspan(anchors, direct), cells, own);
    auto& moments = outcomes[start].moments;
    double& energy = outcomes[start].energy;
    energy = refine(a, b, cues, Ends::corners, rounds, cells, own).total;
    moments = {std::vector<Moment>(rows), std::vector<Moment>(cols)};
    Support(cells, own).for_each([&](Index i, Index j, float probability) {
      moments[0][i].add(probability, j), moments[1][j].add(probability, i);
    });
  };
  for_each_job(execution, std::ssize(outcomes), flops_per_cell * rows * cols, follow);
  return mixture(outcomes);
}

}  // namespace pynmf::alignment
