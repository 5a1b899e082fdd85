#include "pynmf/frames.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "alignment/thumbnails.hpp"
#include "linalg/dense.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

constexpr double pixel_flops = 50;  // The cost of a pixel, in operations of a product.
constexpr double neighbour_share = 0.1;

// Calls body(frame, its result).
template <class From, class To, class Body>
void for_each_frame(Frames<From> frames, Frames<To> result, const Execution& execution,
                    const Body& body) {
  require_that(frames.count == result.count, "result must have as many frames");
  const double pixels =
      frames.first.rows * frames.first.cols + result.first.rows * result.first.cols;
  const int threads = team_size(execution, frames.count, pixel_flops * frames.count * pixels);
  parallel_for(execution, frames.count, threads, [&](Index t, int) { body(frames[t], result[t]); });
}

// Adds to `to` what flows between the values of `from` that lie `step` apart.
template <class T>
void diffuse(const T* from, Index count, Index step, T* to) {
  for (Index i = 0; i + step < count; ++i) to[i] += T(neighbour_share) * (from[i + step] - from[i]);
  for (Index i = step; i < count; ++i) to[i] -= T(neighbour_share) * (from[i] - from[i - step]);
}

}  // namespace

template <class T>
void resize_frames(Frames<const T> frames, Frames<T> result, const Execution& execution) {
  for_each_frame(frames, result, execution,
                 [](View<const T> from, View<T> to) { resize(from, to); });
}

template <class T>
void soften(Frames<const T> frames, Frames<Softened<T>> result, const Execution& execution) {
  using Real = Softened<T>;
  require_that(result.first.col_stride == 1, "result must have contiguous rows");
  for_each_frame(frames, result, execution, [](View<const T> from, View<Real> to) {
    std::vector<T> small(to.rows * to.cols);
    resize(from, View<T>{small.data(), to.rows, to.cols});
    const std::vector<Real> sharp(small.begin(), small.end());
    std::vector<Real> half_done = sharp;
    diffuse(sharp.data(), std::ssize(sharp), to.cols, half_done.data());
    for (Index i = 0; i < to.rows; ++i) {
      std::copy_n(&half_done[i * to.cols], to.cols, &to(i, 0));
      diffuse(&half_done[i * to.cols], to.cols, 1, &to(i, 0));
    }
  });
}

void enlarge_parts(Frames<const double> parts, Frames<double> result, const Execution& execution) {
  const Matrix down(alignment::blur_matrix(parts.first.rows, result.first.rows).view()),
      across(alignment::blur_matrix(parts.first.cols, result.first.cols).transposed());
  for_each_frame(parts, result, execution, [&](View<const double> from, View<double> to) {
    const Matrix image = multiply(multiply(down.view(), from, {1}).view(), across.view(), {1});
    const double length = std::sqrt(inner(image.data(), image.data(), image.size()));
    const double factor = length > 0 ? 1 / length : 0;
    for (Index i = 0; i < to.rows; ++i)
      for (Index j = 0; j < to.cols; ++j) to(i, j) = factor * image(i, j);
  });
}

#define PYNMF_INSTANTIATE(T)                                                 \
  template void resize_frames(Frames<const T>, Frames<T>, const Execution&); \
  template void soften(Frames<const T>, Frames<Softened<T>>, const Execution&);

PYNMF_INSTANTIATE(std::uint8_t)
PYNMF_INSTANTIATE(std::uint16_t)
PYNMF_INSTANTIATE(float)
PYNMF_INSTANTIATE(double)

}  // namespace pynmf
