#include "alignment/copy.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/sums.hpp"
#include "pynmf/dtw.hpp"

namespace pynmf::alignment {
namespace {

constexpr double most_error = 0.1;  // Squared, as a share of the variance of b.
constexpr double rounding = 1e-10;  // More than single precision leaves of a squared error.
constexpr int light_rounds = 4;
constexpr double slowest_pace = 0.4;

// The change of levels that takes `from` nearest to `to`.
Levels regression(std::span<const float> from, std::span<const float> to) {
  const double x = mean(from), y = mean(to), count = double(from.size());
  const double gain =
      (dot(from, to) / count - x * y) / (dot(from, from) / count - x * x + rounding);
  return {gain, y - gain * x};
}

struct Attempt {
  FrameRange frames;
  Floats nearest;  // For each frame of b, its best match on the path.
  bool is_copy;
};

Attempt warp_onto(const Floats& a, const Floats& axes, Floats b, Levels levels,
                  const Execution& execution) {
  for (float& value : b.all()) value = float(levels.gain * value + levels.offset);
  const Floats of_a = product(a, axes.transposed(), execution),
               of_b = product(b, axes.transposed(), execution);
  const auto path =
      dtw(of_b.view(), of_a.view(), {.open_begin = true, .open_end = true}, execution).path;

  Floats nearest(b.rows(), b.cols());
  std::vector<double> errors(b.rows(), INFINITY);
  for (const auto& [j, i] : path) {
    const std::span<const float> x = a.row(i), y = b.row(j);
    const double error = sum_of(a.cols(), [&](Index k) { return std::pow(x[k] - y[k], 2); });
    if (error < errors[j]) errors[j] = error, std::ranges::copy(x, &nearest(j, 0));
  }
  const double error = sum_of(b.rows(), [&](Index j) { return errors[j]; });
  const double allowed = most_error * squared_length(centred(b).all()) + rounding * b.all().size();
  return {{path.front()[1], path.back()[1] - path.front()[1] + 1},
          std::move(nearest),
          error <= allowed};
}

}  // namespace

std::optional<FrameRange> locate_copy(const Thumbnails& a, const Floats& axes, const Thumbnails& b,
                                      bool images, const Execution& execution) {
  Levels levels{b.range / a.range, (b.low - a.low) / a.range};
  if (levels.gain < 2 && std::abs(levels.offset) < 1) {  // Its values lie about within those of a.
    const Attempt attempt = warp_onto(a.rows, axes, b.rows, levels, execution);
    if (attempt.is_copy) return attempt.frames;
  }
  if (!images) return {};  // A few features can be scaled to fit almost anything.
  levels = regression(mean_row(b.rows, execution).all(), mean_row(a.rows, execution).all());
  Attempt attempt{};
  for (int round = 0; round < light_rounds; ++round) {
    if (!(levels.gain > 0.01 && levels.gain < 100)) return {};
    attempt = warp_onto(a.rows, axes, b.rows, levels, execution);
    levels = regression(b.rows.all(), attempt.nearest.all());
  }
  // With a free gain, any smooth clip fits a few frames somewhere.
  const bool collapsed = slowest_pace * b.rows.rows() > attempt.frames.count;
  return attempt.is_copy && !collapsed ? std::optional(attempt.frames) : std::nullopt;
}

}  // namespace pynmf::alignment
