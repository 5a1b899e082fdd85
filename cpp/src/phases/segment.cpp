#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "pynmf/phases.hpp"

namespace pynmf {
namespace {

using Curve = std::vector<double>;  // From 0 to 1.

constexpr int levels = 32;            // Of the fitted curve.
constexpr double edge = 0.1;          // The share of a ramp that belongs to each plateau.
constexpr double neutral_band = 0.2;  // A dip this close to the lowest level reaches neutral.

double quantile(std::span<const double> values, double share) {
  Curve sorted(values.begin(), values.end());
  const auto at = sorted.begin() + Index(share * double(sorted.size()));
  std::nth_element(sorted.begin(), at, sorted.end());
  return *at;
}

// From the smaller second differences, which ramps and corners hardly touch.
double noise_of(const Curve& e) {
  if (e.size() < 10) return 0;
  Curve bends(e.size() - 2);
  for (size_t t = 0; t < bends.size(); ++t) bends[t] = std::abs(e[t] - 2 * e[t + 1] + e[t + 2]);
  return quantile(bends, 0.4) / (0.5244 * std::sqrt(6.0));  // 0.5244: that quantile of |N(0, 1)|.
}

// The curve that minimises squared error + price * (number of monotone stretches), by Viterbi's
// algorithm. A state is a direction and a level; the curve may start flat at no price.
Curve fit_turns(const Curve& e, double price, const Execution& execution) {
  constexpr int flat = 0, rising = levels, falling = 2 * levels, states = 3 * levels;
  const Index n = std::ssize(e);
  std::vector<std::array<std::uint8_t, states - rising>> previous(n);
  std::array<double, states> cost, next;
  for (int s = 0; s < states; ++s) cost[s] = s < rising ? 0 : price;
  for (Index t = 0; t < n; ++t) {
    if (t % 65536 == 0) execution.poll();
    double best[2] = {INFINITY, INFINITY};  // The cheapest way in from below, and from above.
    int from[2] = {};
    for (int step = 0; step < levels; ++step) {
      for (int down = 0; down < 2; ++down) {
        const int level = down ? levels - 1 - step : step;
        const int same = (down ? falling : rising) + level,
                  other = (down ? rising : falling) + level;
        const int turned = cost[other] < cost[flat + level] ? other : flat + level;
        const bool turn = cost[turned] + price < cost[same];
        const double offer = std::min(cost[turned] + price, cost[same]);
        if (offer <= best[down]) from[down] = turn ? turned : same;
        next[same] = best[down] = std::min(best[down], offer);
        previous[t][same - rising] = std::uint8_t(from[down]);
      }
    }
    for (int level = 0; level < levels; ++level) {
      const double miss = e[t] - level / (levels - 1.0), error = miss * miss;
      cost[flat + level] += error;
      cost[rising + level] = next[rising + level] + error;
      cost[falling + level] = next[falling + level] + error;
    }
  }
  Curve fit(n);
  int state = int(std::min_element(cost.begin(), cost.end()) - cost.begin());
  for (Index t = n - 1; t >= 0; --t) {
    fit[t] = state % levels / (levels - 1.0);
    if (state >= rising) state = previous[t][state - rising];
  }
  return fit;
}

// The frames of the valleys and peaks, in turn, that lie at least `prominence` apart in level.
std::vector<Index> turning_points(const Curve& fit, double prominence) {
  std::vector<Index> turns;
  Index low = 0, high = 0;
  int direction = 0;
  for (Index t = 1; t < std::ssize(fit); ++t) {
    if (fit[t] < fit[low]) low = t;
    if (fit[t] > fit[high]) high = t;
    if (direction <= 0 && fit[t] - fit[low] >= prominence) {
      turns.push_back(low);
      direction = 1;
      high = t;
    } else if (direction >= 0 && fit[high] - fit[t] >= prominence) {
      turns.push_back(high);
      direction = -1;
      low = t;
    }
  }
  if (direction) turns.push_back(direction > 0 ? high : low);
  for (Index& turn : turns) {  // To the middle of a flat stretch.
    Index last = turn;
    while (last + 1 < std::ssize(fit) && fit[last + 1] == fit[turn]) ++last;
    turn = (turn + last + 1) / 2;
  }
  return turns;
}

// The way from one turning point to the next.
struct Ramp {
  Index first, last;  // The turning points.
  double from, to;    // The levels on either side.
  Index begin = 0, end = 0, width = 0;

  bool rises() const { return to > from; }

  // The first frame past this share of the way. The least cumulative sum is where the monotone
  // least-squares fit crosses, so noise near the level does not mislead it.
  Index crossing(const Curve& e, double share, Index earliest, Index latest) const {
    const double level = from + share * (to - from);
    double sum = 0, least = 0;
    Index at = earliest;
    for (Index t = earliest; t <= latest; ++t) {
      sum += rises() ? e[t] - level : level - e[t];
      if (sum < least) least = sum, at = t + 1;
    }
    return at;
  }

  // A smooth ramp spends about a third of its time on the middle half of the way. If some other
  // half is much quicker, that is the ramp, and the rest is a plateau that drifts.
  void measure(const Curve& e) {
    double least = INFINITY;
    for (const double share : {0.25, 0.15, 0.35, 0.05, 0.45}) {
      const Index start = crossing(e, share, first, last),
                  stop = crossing(e, share + 0.5, first, last);
      const double time = double(stop - start + 2) * (share == 0.25 ? 1 : 2);
      if (time >= least) continue;
      least = time;
      width = std::max<Index>(stop - start, 1);
      begin = start - width;
      end = stop + width;
    }
  }

  // Where the ramp proper passes this share of the way.
  Index boundary(const Curve& e, double share) const {
    return crossing(e, share, std::max(first, begin - width - 1), std::min(last, end + width));
  }
};

// The ramps between the turning points. Plateaus drift, so their levels are taken beside the ramp.
std::vector<Ramp> ramps_of(const Curve& e, const Curve& fit, const std::vector<Index>& turns) {
  std::vector<Ramp> ramps;
  for (size_t i = 0; i + 1 < turns.size(); ++i) {
    ramps.push_back({turns[i], turns[i + 1], fit[turns[i]], fit[turns[i + 1]]});
    ramps.back().measure(e);
  }
  const auto level = [&](Index begin, Index end, double otherwise) {
    return begin < end ? quantile(std::span(e).subspan(begin, end - begin), 0.5) : otherwise;
  };
  for (size_t i = 0; i < ramps.size(); ++i) {
    Ramp& ramp = ramps[i];
    const Index reach = std::max<Index>(2 * ramp.width + 1, 5);
    const Index earliest = i > 0 ? ramps[i - 1].end : 0;
    const Index latest = i + 1 < ramps.size() ? ramps[i + 1].begin : std::ssize(e);
    const double from = level(std::max(ramp.begin - reach, earliest), ramp.begin, ramp.from);
    const double to = level(ramp.end, std::min(ramp.end + reach, latest), ramp.to);
    if ((to - from) / (ramp.to - ramp.from) > 0.4) ramp.from = from, ramp.to = to;
  }
  return ramps;
}

std::vector<Phase> label(const Curve& e, std::vector<Ramp> ramps, double lowest) {
  const Index n = std::ssize(e);
  // A clip that ends on a ramp has not reached the level that the ramp was heading for.
  Ramp& last = ramps.back();
  const bool unfinished = last.end + (last.rises() ? 0 : 2) >= n;
  if (unfinished && !last.rises()) last.to = std::min(last.to, lowest);

  std::vector<Phase> phases;
  const auto extend = [&](Index until, Phase phase) {
    phases.resize(std::clamp(until, std::ssize(phases), n), phase);
  };
  // A valley between two ramps, either of which the clip may lack.
  const auto valley = [&](const Ramp* fall, const Ramp* rise, Index until) {
    const double height = std::min(fall ? fall->to : 1, rise ? rise->from : 1) - lowest;
    const Index held = (rise ? rise->begin : n) - (fall ? fall->end : 0);
    const bool passing = held <= (fall ? fall->width : 0) + (rise ? rise->width : 0) + 2;
    if (height > neutral_band && passing) {
      extend(!rise ? n : fall ? rise->first : 0, Phase::offset);
      extend(until, Phase::onset);
    } else {
      extend(until, height > 0.5 ? Phase::apex : Phase::neutral);
    }
  };
  const Ramp* before = nullptr;
  for (const Ramp& ramp : ramps) {
    const Index start = ramp.boundary(e, edge);
    // Even a jump gets a frame, so that every event has all its phases.
    const Index stop = std::max(ramp.boundary(e, 1 - edge), start + 1);
    if (ramp.rises()) {
      valley(before, &ramp, start);
      extend(stop, Phase::onset);
    } else {
      extend(start, Phase::apex);
      extend(stop, Phase::offset);
    }
    before = &ramp;
  }
  if (before->rises())
    extend(n, unfinished ? Phase::onset : Phase::apex);
  else
    valley(before, nullptr, n);
  return phases;
}

}  // namespace

std::vector<Phase> segment(View<const double> envelope, double prominence,
                           const Execution& execution) {
  if (envelope.cols != 1 || envelope.rows < 1)
    throw std::invalid_argument("envelope must be one column, with a value for each frame");
  if (!(prominence > 0 && prominence <= 1))
    throw std::invalid_argument("prominence must be above 0 and at most 1; got " +
                                std::to_string(prominence));
  Curve e(envelope.rows);
  for (Index t = 0; t < envelope.rows; ++t) {
    e[t] = envelope(t, 0) / 2;  // So that the range cannot overflow.
    if (!std::isfinite(e[t]))
      throw std::invalid_argument("envelope holds NaN or infinity at frame " + std::to_string(t));
  }
  const auto [low, high] = std::ranges::minmax(e);
  for (double& value : e) value = high > low ? (value - low) / (high - low) : 0;

  const double noise = noise_of(e);
  // An event needs two turns, so it must outweigh two frames at the least height that counts, and
  // the largest excursion that noise alone would make.
  const double price =
      std::max(prominence * prominence, 4 * noise * noise * std::log(double(e.size())));
  const Curve fit = fit_turns(e, price, execution);
  const std::vector<Index> turns = turning_points(fit, prominence);
  if (turns.empty()) return std::vector(e.size(), Phase::neutral);
  return label(e, ramps_of(e, fit, turns), std::ranges::min(fit));
}

}  // namespace pynmf
