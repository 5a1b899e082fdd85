#include "alignment/features.hpp"

#include <algorithm>
#include <cmath>

#include "alignment/jobs.hpp"
#include "linalg/sums.hpp"

namespace pynmf::alignment {
namespace {

constexpr Index rank = 16;            // Principal components kept of the thumbnails,
constexpr Index kernel_rank = 24;     // and of the frames' likeness to one another.
constexpr Index max_landmarks = 256;  // The frames to which likeness is measured.
constexpr double emphasis = 1.2, detail_emphasis = 0.8;  // Powers of the singular values.
constexpr Index slow_lag = 3;  // A component counts toward likeness as far as it persists so long.
constexpr double reach = 1.3;  // Likeness falls by e over this many typical distances.
constexpr double activity_width = 4;  // In frames.
constexpr Index flow_grid = 6;

// Each column's autocorrelation, with a floor. The columns have a mean of zero.
std::vector<float> persistence(const Floats& states) {
  const Index count = states.rows();
  std::vector<float> result(states.cols(), 1);
  for (Index k = 0; k < states.cols() && count > slow_lag; ++k) {
    const double change = sum_of(count - slow_lag, [&](Index t) {
      return std::pow(states(t + slow_lag, k) - states(t, k), 2);
    });
    const double variance = sum_of(count, [&](Index t) { return std::pow(states(t, k), 2); });
    result[k] =
        float(std::max(1 - change / (count - slow_lag) / (2 * variance / count + tiny), 0.1));
  }
  return result;
}

// A low-rank factor of the centred kernel exp(-distance).
Floats likeness_factor(const Floats& states, const Execution& execution) {
  const Index stride = (states.rows() - 1) / max_landmarks + 1;
  const Floats landmarks(View<const float>{states.all().data(), (states.rows() - 1) / stride + 1,
                                           states.cols(), stride * states.cols()});
  Floats kernel = centred(likeness_of(states, landmarks, reach, execution));
  for (Index t = 0; t < kernel.rows(); ++t) {
    const float middle = float(mean(kernel.row(t)));
    for (float& value : kernel.row(t)) value -= middle;
  }
  return scaled(leading_components(kernel, kernel_rank, execution).weighted(0.5));
}

Features features_of(Floats thumbnails, const Execution& execution) {
  Features f;
  const double variance = squared_length(thumbnails.all()) -
                          std::pow(mean(thumbnails.all()), 2) * thumbnails.all().size();
  thumbnails = centred(std::move(thumbnails));
  const double moving = squared_length(thumbnails.all());
  f.contrast = moving / (std::max(variance, moving) + tiny);
  f.components = leading_components(scaled(std::move(thumbnails)), rank, execution);
  f.states = scaled(f.components.weighted(emphasis));
  f.details = scaled(f.components.weighted(detail_emphasis));
  f.directions = softly_unit(slope(f.states, step_width));
  f.likeness = likeness_factor(times_columns(f.states, persistence(f.states)), execution);
  const std::vector<float> speeds = squared_lengths(f.directions);
  f.activity = smoothed({speeds.data(), std::ssize(speeds), 1}, activity_width);
  return f;
}

// Sums a thumbnail over overlapping regions.
Floats pooling_matrix() {
  const Floats line = blur_matrix(grid, flow_grid);
  Floats pool(grid * grid, flow_grid * flow_grid);
  for (Index pixel = 0; pixel < pool.rows(); ++pixel)
    for (Index region = 0; region < pool.cols(); ++region)
      pool(pixel, region) =
          line(region / flow_grid, pixel / grid) * line(region % flow_grid, pixel % grid);
  return pool;
}

// Change times slope over squared slope, by region. It depends little on the face.
Floats flow_of(const Floats& thumbnails, const Execution& execution) {
  const Index count = thumbnails.rows(), regions = flow_grid * flow_grid;
  const Floats change = slope(thumbnails, step_width), steady = smoothed(thumbnails, step_width);
  Floats maps(3 * count, grid * grid);
  for (Index t = 0; t < count; ++t) {
    const auto difference = [&](Index pixel, Index place, Index step) {
      const Index back = place > 0, on = place < grid - 1;
      return (steady(t, pixel + on * step) - steady(t, pixel - back * step)) *
             (back && on ? 0.5f : 1);
    };
    for (Index y = 0, pixel = 0; y < grid; ++y) {
      for (Index x = 0; x < grid; ++x, ++pixel) {
        const float down = difference(pixel, y, grid), across = difference(pixel, x, 1);
        maps(t, pixel) = down * down + across * across;
        maps(count + t, pixel) = change(t, pixel) * down;
        maps(2 * count + t, pixel) = change(t, pixel) * across;
      }
    }
  }
  const Floats pooled = product(maps, pooling_matrix(), execution);
  const float floor = float(0.3 * mean(pooled.all().first(count * regions)) + tiny);
  Floats flow(count, 2 * regions);
  for (Index t = 0; t < count; ++t)
    for (Index axis : {0, 1})
      for (Index k = 0; k < regions; ++k)
        flow(t, axis * regions + k) = pooled((axis + 1) * count + t, k) / (pooled(t, k) + floor);
  return scaled(softly_unit(std::move(flow)));
}

}  // namespace

std::vector<Clip> clips_of(std::span<const Excerpt> excerpts, const Execution& execution) {
  const Index renderings = std::ssize(excerpts.front().thumbnails), parts = renderings + 1;
  std::vector<Clip> clips(excerpts.size(), {std::vector<Features>(renderings), {}});
  Index largest = 0;
  for (const Excerpt& excerpt : excerpts)
    largest = std::max(largest, excerpt.frames.count * excerpt.thumbnails.front().rows.cols());
  const auto describe = [&](Index job, const Execution& own) {
    const auto& [thumbnails, images, frames] = excerpts[job / parts];
    const Index part = job % parts;
    const Floats& all = thumbnails[part % renderings].rows;
    Floats rows(all.view().block(frames.first, 0, frames.count, all.cols()));
    Clip& clip = clips[job / parts];
    if (part < renderings)
      clip.renderings[part] = features_of(std::move(rows), own);
    else if (images)
      clip.flow = flow_of(rows, own);
  };
  for_each_job(execution, std::ssize(excerpts) * parts, 400.0 * largest, describe);
  return clips;
}

}  // namespace pynmf::alignment
