#include "alignment/cues.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/dense.hpp"
#include "pynmf/dtw.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::alignment {
namespace {

namespace trust {
constexpr double likeness = 0.7, turns = 0.9, anchors = 0.25, pixels = 0.2, change = 0.5,
                 flow = 1.7;
// The likeness of short clips is easily matched by chance. At this length it has half its trust.
constexpr double likeness_frames = 75;
}  // namespace trust

// The work of the anchor cue grows with the fourth power of their number. Long clips get more,
// while that stays a small part of the search.
constexpr Index anchors = 64;
constexpr double arc_share = 0.7;  // They are spaced this much by distance, and the rest by time.

// Each row after the two values that `first` gives for it.
template <class First>
Floats prefixed(const Floats& rows, const First& first) {
  Floats result(rows.rows(), 2 + rows.cols());
  for (Index t = 0; t < rows.rows(); ++t) {
    std::tie(result(t, 0), result(t, 1)) = first(t);
    std::ranges::copy(rows.row(t), &result(t, 2));
  }
  return result;
}

// Rows whose inner products have a mean square of 1, and that mean for each row.
struct Standardised {
  Floats rows;
  std::vector<float> squares;
};

Standardised standardised(Floats rows, std::span<const float> shares, bool centre,
                          const Execution& execution) {
  if (centre) rows = centred(std::move(rows), shares);
  const Floats moments = product(times_columns(Floats(rows.transposed()), shares), rows, execution);
  const Floats turned = product(rows, moments, execution);
  std::vector<float> own(rows.rows());
  for (Index t = 0; t < rows.rows(); ++t) own[t] = float(dot(turned.row(t), rows.row(t)));
  const double typical = std::max(dot(own, shares), 0.0) + tiny;
  for (float& value : own) value = float(value / typical);
  return {times(std::move(rows), std::pow(typical, -0.25)), own};
}

struct Anchors {
  Floats likeness;  // Among themselves, standardised.
  Floats spread;    // Interpolates from anchors to frames.

  Anchors(View<const float> states, Index count, const Execution& execution)
      : spread(states.rows, count) {
    const Index frames = states.rows;
    std::vector<double> places(frames);
    for (Index t = 1; t < frames; ++t) {
      double squares = 0;
      for (Index k = 0; k < states.cols; ++k)
        squares += std::pow(states(t, k) - states(t - 1, k), 2);
      places[t] = places[t - 1] + std::sqrt(squares) + tiny;
    }
    const double travelled = places.back();
    for (Index t = 0; t < frames; ++t) {
      places[t] =
          (arc_share * places[t] / travelled + (1 - arc_share) * t / (frames - 1)) * (count - 1);
      share(spread.row(t), places[t]);
    }
    // Where anchors are denser than frames, they lie between the two nearest.
    Floats gather(spread.transposed());
    for (Index k = 0, t = 0; k < count; ++k) {
      while (t < frames - 2 && places[t + 1] < k) ++t;
      share(gather.row(k), t + (k - places[t]) / (places[t + 1] - places[t]));
      const float total = float(mean(gather.row(k)) * frames);
      for (float& weight : gather.row(k)) weight /= total;
    }
    const Floats points = product(gather, states, execution);
    likeness = likeness_of(points, points, 1, execution);
    const float middle = float(mean(likeness.all()));
    for (float& value : likeness.all()) value -= middle;
    likeness = times(scaled(std::move(likeness)), std::sqrt(count));
  }

  // Adds a weight of 1 at a place between two entries.
  static void share(std::span<float> weights, double place) {
    const Index before = std::clamp<Index>(Index(place), 0, std::ssize(weights) - 2);
    const float beyond = float(std::clamp(place - before, 0.0, 1.0));
    weights[before] += 1 - beyond, weights[before + 1] += beyond;
  }

  std::vector<View<const float>> series(bool futures) const {
    std::vector<View<const float>> result;
    for (Index k = 0; k < likeness.rows(); ++k)
      result.push_back(
          {&likeness.row(k)[futures ? k : 0], futures ? likeness.rows() - k : k + 1, 1});
    return result;
  }
};

Factors anchor_costs(View<const float> states_a, View<const float> states_b, double density,
                     const Execution& execution) {
  const Index length = Index(std::sqrt(double(states_a.rows) * states_b.rows));
  const Index usual = std::min({2 * length, anchors + length / 8, 2 * anchors + length / 40});
  const Index count = std::max<Index>(std::lround(density * usual), 2);
  Anchors a(states_a, count, execution), b(states_b, count, execution);
  Floats prices(count, count, float(tiny));
  Matrix distances(count, count);
  for (const bool futures : {false, true}) {
    dtw_matrix(a.series(futures), b.series(futures), distances.view(), {}, execution);
    for (Index k = 0; k < distances.size(); ++k)
      prices.all()[k] += float(std::pow(distances.data()[k], 2));
  }
  const double typical = mean(prices.all());
  return {std::move(a.spread),
          times(product(b.spread, prices.transposed(), execution), 1 / typical)};
}

}  // namespace

void fill_costs(std::span<const Factors* const> terms, std::span<const double> weights,
                double offset, View<float> cells, const Execution& execution) {
  Index depth = 1;
  for (const Factors* term : terms) depth += term->right.cols();
  Floats right(depth, cells.cols, 1);
  for (Index at = 1; const Factors* term : terms)
    for (Index k = 0; k < term->right.cols(); ++k, ++at)
      for (Index j = 0; j < cells.cols; ++j) right(at, j) = term->right(j, k);

  const Index blocks = ceil_div(cells.rows, block_rows);
  const int threads = team_size(execution, blocks, 2.0 * depth * cells.rows * cells.cols);
  std::vector<Buffer<float>> rooms(threads);
  parallel_for(execution, blocks, threads, [&](Index index, int thread) {
    const Index row = index * block_rows, height = std::min(block_rows, cells.rows - row);
    // Most anchors have no weight in a block of frames, and are passed over.
    Floats left(depth, height, float(offset));
    float* const used = rooms[thread].reserve(depth * cells.cols);
    std::ranges::copy(right.row(0), used);
    Index count = 1;
    for (Index n = 0, at = 1; n < std::ssize(terms); ++n) {
      for (Index k = 0; k < terms[n]->left.cols(); ++k, ++at) {
        for (Index i = 0; i < height; ++i)
          left(count, i) = float(weights[n]) * terms[n]->left(row + i, k);
        if (std::ranges::count(left.row(count), 0.0f) < height)
          std::ranges::copy(right.row(at), used + count++ * cells.cols);
      }
    }
    multiply<float>(left.transposed().block(0, 0, height, count), {used, count, cells.cols},
                    cells.block(row, 0, height, cells.cols), {1});
  });
}

Costs costs_of(const Cue& cue, const Match& match, const Execution& execution) {
  const auto& [left, right] = cue.rows;
  if (cue.kind == Cue::Kind::fixed || cue.kind == Cue::Kind::correlation) {
    Costs costs;
    if (cue.kind == Cue::Kind::correlation) {
      const double squares =
          dot(cue.squares_a, match.shares_a) * dot(cue.squares_b, match.shares_b);
      costs.gain = 1 / std::sqrt(squares + tiny), costs.offset = 1;
    }
    costs.of_match =
        costs.offset + costs.gain * dot(left.all(), match.times(right, execution).all());
    return costs;
  }
  const bool centre = cue.kind == Cue::Kind::centred_relation;
  const auto of_a = standardised(left, match.shares_a, centre, execution),
             of_b = standardised(right, match.shares_b, centre, execution);
  const Floats cross =
      product(of_a.rows.transposed(), match.times(of_b.rows, execution), execution);
  return {
      .factors = Factors{prefixed(product(of_a.rows, times(cross, -1), execution),
                                  [&](Index t) { return std::pair(of_a.squares[t] / 2, 1.0f); }),
                         prefixed(of_b.rows,
                                  [&](Index t) { return std::pair(1.0f, of_b.squares[t] / 2); })},
      .of_match = 1 - squared_length(cross.all())};
}

std::vector<Cue> anchor_cues(const Clip& a, FrameRange of_a, const Clip& b, double density,
                             const Execution& execution) {
  std::vector<Cue> cues;
  for (size_t n = 0; n < a.renderings.size(); ++n) {
    const Floats& details = a.renderings[n].details;
    cues.push_back({Cue::Kind::fixed, trust::anchors,
                    anchor_costs(details.view().block(of_a.first, 0, of_a.count, details.cols()),
                                 b.renderings[n].details, density, execution)});
  }
  return cues;
}

bool comparable(const Clip& a, const Clip& b) {
  return a.flow.cols() == b.flow.cols() &&
         a.steadiest().components.axes.cols() == b.steadiest().components.axes.cols();
}

std::vector<Cue> direct_cues(const Clip& a, const Clip& b, const Execution& execution) {
  if (!comparable(a, b)) return {};
  const Features &x = a.steadiest(), &y = b.steadiest();
  const Floats overlap = product(x.components.axes, y.components.axes.transposed(), execution);
  const auto correlation = [](double trust, const Floats& of_a, Floats in_terms_of_b,
                              const Floats& of_b) {
    return Cue{Cue::Kind::correlation,
               trust,
               {times(std::move(in_terms_of_b), -1), of_b},
               squared_lengths(of_a),
               squared_lengths(of_b)};
  };
  const auto by_pixel = [&](double trust, const Floats& of_a, const Floats& of_b) {
    return correlation(trust, scaled(of_a), product(scaled(of_a), overlap, execution),
                       scaled(of_b));
  };
  std::vector<Cue> cues{by_pixel(trust::pixels, softly_unit(x.states), softly_unit(y.states)),
                        by_pixel(trust::change, x.directions, y.directions)};
  if (a.flow.cols()) cues.push_back(correlation(trust::flow, a.flow, a.flow, b.flow));
  return cues;
}

std::vector<Cue> relation_cues(const Clip& a, const Clip& b) {
  const double length = std::sqrt(double(a.length()) * b.length());
  const double likeness = trust::likeness * length / (length + trust::likeness_frames);
  std::vector<Cue> cues;
  for (size_t n = 0; n < a.renderings.size(); ++n) {
    const Features &x = a.renderings[n], &y = b.renderings[n];
    cues.push_back({Cue::Kind::centred_relation, likeness, {x.likeness, y.likeness}});
    cues.push_back({Cue::Kind::relation, trust::turns, {x.directions, y.directions}});
  }
  return cues;
}

}  // namespace pynmf::alignment
