// Take two moments of the path. If the clips show one action, then where one clip moves alike at
// both, so does the other. The score is that correlation, over pairs of moments. It asks for no
// pixel in common, and gives nothing for looking alike or for a slow trend, which any two clips can
// be warped to share.
//
// Where the clips also move in the same directions at the same places, that closes part of the gap
// to 1. It tells apart actions that have the same rhythm.
#include "alignment/score.hpp"

#include <algorithm>
#include <cmath>

#include "alignment/cues.hpp"
#include "alignment/jobs.hpp"

namespace pynmf::alignment {
namespace {

constexpr Index max_moments = 256;
constexpr Index apart = 3;         // Nearer frames are alike in any clip, and are not compared.
constexpr double trend_width = 3;  // In frames.
constexpr double chance = 4;       // Warping alone gives about this, over the number of frames.

using Moments = std::vector<std::array<Index, 2>>;

Moments moments_of(std::span<const Index> in_a, std::span<const Index> in_b) {
  const Index ticks = std::ssize(in_a), count = std::min(ticks, max_moments);
  Moments chosen;
  for (Index k = 0; k < count; ++k)
    chosen.push_back({in_a[k * ticks / count], in_b[k * ticks / count]});
  return chosen;
}

// Each frame's departure from the frames around it.
Floats ripples(const Features& clip) {
  Floats rows = smoothed(clip.details, trend_width);
  for (size_t i = 0; i < rows.all().size(); ++i) rows.all()[i] -= clip.details.all()[i];
  return softly_unit(std::move(rows));
}

double agreement(const Floats& a, const Floats& b, const Moments& moments,
                 const Execution& execution) {
  const Index count = std::ssize(moments);
  const auto relations = [&](const Floats& rows, int side) {
    Floats chosen(count, rows.cols());
    for (Index p = 0; p < count; ++p) std::ranges::copy(rows.row(moments[p][side]), &chosen(p, 0));
    return product(chosen, chosen.transposed(), execution);
  };
  const Floats x = relations(a, 0), y = relations(b, 1);
  double both = 0, own_a = 0, own_b = 0;
  for (Index p = 0, q = 0; p < count; ++p) {
    while (q < count &&
           std::min(moments[q][0] - moments[p][0], moments[q][1] - moments[p][1]) < apart)
      ++q;
    const auto of_a = x.row(p).subspan(q), of_b = y.row(p).subspan(q);
    both += dot(of_a, of_b), own_a += dot(of_a, of_a), own_b += dot(of_b, of_b);
  }
  return both / (std::sqrt(own_a * own_b) + tiny);
}

// The mean correlation of the direct cues along the path, if it is positive.
double direct_agreement(const Clip& a, const Clip& b, const Moments& moments,
                        const Execution& execution) {
  double sum = 0, trust = tiny;
  for (const Cue& cue : direct_cues(a, b, execution)) {
    double both = 0, own_a = 0, own_b = 0;
    for (const auto& [i, j] : moments) {
      both -= dot(cue.rows.left.row(i), cue.rows.right.row(j));
      own_a += cue.squares_a[i], own_b += cue.squares_b[j];
    }
    sum += cue.trust * both / (std::sqrt(own_a * own_b) + tiny), trust += cue.trust;
  }
  return std::clamp(sum / trust, 0.0, 1.0);
}

}  // namespace

double score_of(const Clip& a, std::span<const Index> in_a, const Clip& b,
                std::span<const Index> in_b, const Execution& execution) {
  const Moments moments = moments_of(in_a, in_b);
  std::vector<double> found(2 * a.renderings.size());
  const double flops = 100.0 * moments.size() * moments.size();
  for_each_job(execution, std::ssize(found), flops, [&](Index job, const Execution& own) {
    const Features &x = a.renderings[job / 2], &y = b.renderings[job / 2];
    found[job] = job % 2 ? agreement(ripples(x), ripples(y), moments, own)
                         : agreement(x.directions, y.directions, moments, own);
  });
  double best = 0;
  for (size_t n = 0; n < found.size(); n += 2) best = std::max(best, (found[n] + found[n + 1]) / 2);
  best += (1 - best) * std::pow(direct_agreement(a, b, moments, execution), 2);
  const double by_chance = chance / std::min(a.length(), b.length());
  return best > by_chance && by_chance < 1 ? (best - by_chance) / (1 - by_chance) : 0;
}

}  // namespace pynmf::alignment
