#include "alignment/thumbnails.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/dense.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::alignment {
namespace {

constexpr double pixel_flops = 2 * grid + 20;

// Calls body(value, place in row order) for each pixel.
template <class T, class Body>
void for_each_pixel(View<const T> image, const Body& body) {
  for (Index i = 0; i < image.rows; ++i) {
    const T* const row = &image(i, 0);
    if (image.col_stride == 1)  // Apart, so that it is vectorised.
      for (Index j = 0; j < image.cols; ++j) body(row[j], i * image.cols + j);
    else
      for (Index j = 0; j < image.cols; ++j) body(image(i, j), i * image.cols + j);
  }
}

template <class T>
Thumbnails reduce(Frames<const T> frames, bool images, const Execution& execution) {
  const Index height = frames.first.rows, width = frames.first.cols;
  require_that(frames.count > 0 && height > 0 && width > 0, "a clip must not be empty");
  const int threads =
      team_size(execution, frames.count, pixel_flops * frames.count * height * width);
  std::vector<T> lows(frames.count), highs(frames.count);
  parallel_for(execution, frames.count, threads, [&](Index t, int) {
    T low = frames[t](0, 0), high = low;
    bool valid = true;
    for_each_pixel(frames[t], [&](T value, Index) {
      low = std::min(low, value), high = std::max(high, value);
      if constexpr (std::is_floating_point_v<T>) valid &= nonnegative(value);
    });
    require_that(valid, "a clip must be finite and nonnegative");
    lows[t] = low, highs[t] = high;
  });
  using Real = std::conditional_t<std::is_integral_v<T>, float, T>;
  const Real low = std::ranges::min(lows), range = std::ranges::max(highs) - low;
  const Real unit = range > 0 ? range : 1;

  const Floats down = blur_matrix(height, images ? grid : 0),
               across(blur_matrix(width, images ? grid : 0).transposed());
  Floats result(frames.count, images ? grid * grid : height * width);
  std::vector<Buffer<float>> rooms(threads);
  parallel_for(execution, frames.count, threads, [&](Index t, int thread) {
    float* const levels = images ? rooms[thread].reserve(height * width) : result.row(t).data();
    for_each_pixel(frames[t], [=](T value, Index at) { levels[at] = float((value - low) / unit); });
    if (images)
      multiply<float>(product(down, {levels, height, width}, {1}), across,
                      {result.row(t).data(), grid, grid}, {1});
  });
  return {std::move(result), low, unit};
}

}  // namespace

Floats blur_matrix(Index pixels, Index cells) {
  Floats weights(cells, pixels);
  for (Index cell = 0; cell < cells; ++cell) {
    const double ratio = double(pixels) / cells, middle = (cell + 0.5) * ratio - 0.5;
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      const double offset = (pixel - middle) / (0.6 * std::max(ratio, 1.0));
      if (std::abs(offset) < 5) weights(cell, pixel) = float(std::exp(-0.5 * offset * offset));
    }
    const float total = float(mean(weights.row(cell)) * pixels);
    for (float& weight : weights.row(cell)) weight /= total;
  }
  return weights;
}

Thumbnails thumbnails_of(const Rendering& frames, bool images, const Execution& execution) {
  return std::visit([&](auto typed) { return reduce(typed, images, execution); }, frames);
}

}  // namespace pynmf::alignment
