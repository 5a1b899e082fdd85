#include "pynmf/group_warp.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pynmf/dtw.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

// Whether any of the first `count` sequences but n advances at this tick.
bool others_advance(const GroupPath& path, Index count, Index n, Index tick) {
  for (Index m = 0; m < count; ++m)
    if (m != n && path[m][tick] != path[m][tick - 1]) return true;
  return false;
}

// Gives sequence n its best place among the others of the first `count`, which stay as they are.
//
// With M their mean at a tick, it adds 2 (count - 1) / count |x - M|^2 to their own cost there.
// Each side puts the root of its own cost in a column of its own, so that a cell's cost is a
// squared distance and DTW needs no matrix.
void place(std::span<const Matrix> series, const GroupWarpOptions& options, Index count, Index n,
           GroupPath& path, const Execution& execution) {
  const Index dims = series[n].cols();
  const auto price = [&](Index m, Index t) {
    return options.prices.empty() ? 0 : options.prices[m][t];
  };
  std::vector<Index> ticks{0};
  for (Index tick = 1; tick < std::ssize(path[n == 0]); ++tick)
    if (others_advance(path, count, n, tick)) ticks.push_back(tick);

  const double factor = std::sqrt(2.0 * (count - 1) / count);
  Matrix others(std::ssize(ticks), 2 + dims), own(series[n].rows(), 2 + dims);
  for (Index s = 0; s < others.rows(); ++s) {
    double* const mean = others.row(s) + 2;
    double cost = 0;
    for (Index m = 0; m < count; ++m)
      for (Index k = 0; k < dims && m != n; ++k)
        mean[k] += series[m](path[m][ticks[s]], k) / (count - 1);
    for (Index m = 0; m < count; ++m) {
      if (m == n) continue;
      const Index t = path[m][ticks[s]];
      cost += price(m, t);
      for (Index k = 0; k < dims; ++k) cost += 2 * std::pow(series[m](t, k) - mean[k], 2);
    }
    others(s, 0) = std::sqrt(cost);
    for (Index k = 0; k < dims; ++k) mean[k] *= factor;
  }
  for (Index t = 0; t < own.rows(); ++t) {
    own(t, 1) = std::sqrt(price(n, t));
    for (Index k = 0; k < dims; ++k) own(t, 2 + k) = factor * series[n](t, k);
  }
  // Two steps that are not diagonal make the path a tick longer, and so add `count` waits.
  const auto cells =
      dtw(others.view(), own.view(), {.penalty = options.wait_penalty * count / 2}, execution).path;
  for (Index m = 0; m < count; ++m) {
    std::vector<Index> frames;
    for (const auto& [s, t] : cells) frames.push_back(m == n ? t : path[m][ticks[s]]);
    path[m] = std::move(frames);
  }
}

std::vector<Index> checked_lengths(std::span<const Matrix> series,
                                   const GroupWarpOptions& options) {
  require_that(series.size() >= 2, "a group needs at least two sequences");
  require_that(options.prices.empty() || options.prices.size() == series.size(),
               "prices must be given for each sequence, or for none");
  std::vector<Index> lengths;
  for (size_t n = 0; n < series.size(); ++n) {
    lengths.push_back(series[n].rows());
    require_that(lengths[n] > 0 && series[n].cols() == series[0].cols(),
                 "each sequence needs a frame, and all equally many columns");
    require_that(options.prices.empty() || (std::ssize(options.prices[n]) == lengths[n] &&
                                            std::ranges::all_of(options.prices[n], nonnegative)),
                 "there must be one finite, nonnegative price for each frame");
  }
  return lengths;
}

}  // namespace

void check_path(const GroupPath& path, std::span<const Index> lengths) {
  require_that(path.size() == lengths.size(), "the path must have frames of each sequence");
  for (size_t n = 0; n < path.size(); ++n) {
    const std::vector<Index>& frames = path[n];
    require_that(!frames.empty() && frames.size() == path[0].size() && frames.front() == 0 &&
                     frames.back() == lengths[n] - 1,
                 "the path must run from the first frames to the last");
    const auto jumps = [](Index from, Index to) { return to != from && to != from + 1; };
    require_that(std::ranges::adjacent_find(frames, jumps) == frames.end(),
                 "the path must advance one frame at a time");
  }
  for (Index tick = 1; tick < std::ssize(path.at(0)); ++tick)
    require_that(others_advance(path, std::ssize(path), -1, tick),
                 "the path must advance one frame at a time");
}

GroupPath warp_group(std::span<const Matrix> series, const GroupWarpOptions& options,
                     const Execution& execution) {
  const std::vector<Index> lengths = checked_lengths(series, options);
  const Index count = std::ssize(series);
  GroupPath path = options.start;
  if (path.empty()) {
    path.resize(count);
    path[0].resize(lengths[0]);
    std::iota(path[0].begin(), path[0].end(), 0);
    for (Index n = 1; n < count - 1; ++n) place(series, options, n + 1, n, path, execution);
  } else {
    check_path(path, lengths);
  }
  // Placing one of a pair places the other.
  for (Index n = count - 1; n >= (count == 2); --n)
    place(series, options, count, n, path, execution);
  return path;
}

double group_cost(std::span<const Matrix> series, const GroupPath& path,
                  const GroupWarpOptions& options) {
  check_path(path, checked_lengths(series, options));
  const Index count = std::ssize(series), ticks = std::ssize(path[0]);
  double total = 0;
  for (Index n = 0; n < count; ++n) {
    total += options.wait_penalty * (ticks - series[n].rows());
    for (Index tick = 0; tick < ticks && !options.prices.empty(); ++tick)
      total += options.prices[n][path[n][tick]];
  }
  for (Index tick = 0; tick < ticks; ++tick) {
    for (Index k = 0; k < series[0].cols(); ++k) {
      double mean = 0;
      for (Index n = 0; n < count; ++n) mean += series[n](path[n][tick], k) / count;
      for (Index n = 0; n < count; ++n)
        total += 2 * std::pow(series[n](path[n][tick], k) - mean, 2);
    }
  }
  return total;
}

}  // namespace pynmf
