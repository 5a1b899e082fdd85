#include "vision/image.hpp"

#include <bit>
#include <limits>

#include "runtime/check.hpp"

namespace pynmf {
namespace vision {
namespace {

Index in_fours(Index n) { return (n + 3) / 4 * 4; }

// Output j covers [j, j + 1) * in / out, which `taps` inputs from starts[j] on include. Those it
// does not touch, and the outputs that fill the last four, have no weight.
struct Coverage {
  Index taps;
  std::vector<int> starts;
  std::vector<float> weights;  // out x taps

  Coverage(Index in, Index out)
      : taps(in_fours(in % out ? in / out + 2 : in / out)),
        starts(in_fours(out)),
        weights(taps * in_fours(out)) {
    const float share = 1 / float(in);
    for (Index j = 0; j < out; ++j) {
      starts[j] = int(j * in / out);
      for (Index k = 0, i = starts[j]; i * out < (j + 1) * in; ++k, ++i) {
        const Index overlap = std::min((i + 1) * out, (j + 1) * in) - std::max(i * out, j * in);
        weights[j * taps + k] = float(overlap) * share;
      }
    }
  }
};

template <class T>
View<T> mirrored(View<T> v) {
  return {&v(0, v.cols - 1), v.rows, v.cols, v.row_stride, -v.col_stride};
}

template <class T>
void copy(View<const T> from, View<T> to) {
  if (std::abs(to.col_stride) > std::abs(to.row_stride)) {
    from = from.transposed();
    to = to.transposed();
  }
  for (Index i = 0; i < to.rows; ++i)
    for (Index j = 0; j < to.cols; ++j) to(i, j) = from(i, j);
}

}  // namespace

template <class In, class Out>
void resample(View<const In> image, View<Out> result, double unit, Levels levels) {
  if (std::abs(image.col_stride) > std::abs(image.row_stride)) {
    image = image.transposed();
    result = result.transposed();
  }
  if (image.col_stride < 0) {
    image = mirrored(image);
    result = mirrored(result);
  }
  const auto add = kernels<PixelKernels<In>>().add;
  const auto write = kernels<PixelKernels<Out>>().write;
  const bool same_height = image.rows == result.rows, same_width = image.cols == result.cols;
  const Coverage down(same_height ? 1 : image.rows, same_height ? 1 : result.rows);
  const Coverage across(same_width ? 1 : image.cols, same_width ? 1 : result.cols);
  const Buffer<float> sum(image.cols + across.taps), narrowed(in_fours(result.cols));
  std::fill_n(sum.data() + image.cols, across.taps, 0.f);
  // The kernels need contiguous rows. Strided results go by bands, to fill whole cache lines.
  constexpr Index band_rows = 32;
  std::vector<In> line(image.col_stride == 1 ? 0 : image.cols);
  std::vector<Out> band(result.col_stride == 1 ? 0 : band_rows * result.cols);

  for (Index i = 0; i < result.rows; ++i) {
    for (Index k = 0; k < down.taps; ++k) {
      const Index source = same_height ? i : down.starts[i] + k;
      const double weight = down.weights[(same_height ? 0 : i * down.taps) + k];
      if (weight == 0) break;
      if (!line.empty())
        copy<In>(image.block(source, 0, 1, image.cols), {line.data(), 1, image.cols});
      add(line.empty() ? &image(source, 0) : line.data(), image.cols, weight * unit, k == 0,
          sum.data());
    }
    if (!same_width)
      kernels<ImageKernels>().gather(sum.data(), across.starts.data(), across.weights.data(),
                                     across.taps, result.cols, narrowed.data());
    const Index held = i % band_rows;
    write((same_width ? sum : narrowed).data(), result.cols, levels.gain, levels.offset,
          band.empty() ? &result(i, 0) : &band[held * result.cols]);
    if (!band.empty() && (held + 1 == band_rows || i + 1 == result.rows))
      copy<Out>({band.data(), held + 1, result.cols},
                result.block(i - held, 0, held + 1, result.cols));
  }
}

template <class T>
double unit_of(View<const T> image) {
  if constexpr (std::is_integral_v<T>) {
    return 1 / (1.0 + std::numeric_limits<T>::max());
  } else {
    // Magnitudes order as their bit patterns do, NaN last, and an integer maximum vectorises.
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    if (std::abs(image.col_stride) > std::abs(image.row_stride)) image = image.transposed();
    Bits top = 0;
    for (Index i = 0; i < image.rows; ++i)
      for (Index j = 0; j < image.cols; ++j)
        top = std::max(top, std::bit_cast<Bits>(image(i, j)) & std::numeric_limits<Bits>::max());
    const double largest = std::bit_cast<T>(top);
    require_that(std::isfinite(largest), "an image holds NaN or infinity");
    return std::ldexp(1.0, -std::clamp(std::ilogb(largest), -1000, 1000) - 1);
  }
}

}  // namespace vision

template <class T>
void resize(View<const T> image, View<T> result, Levels levels) {
  vision::check_shape(image, "image");
  vision::check_shape(result, "result");
  vision::check(levels);
  const double unit = vision::unit_of(image);
  vision::resample(image, result, unit, {levels.gain / unit, levels.offset});
}

template <class T>
void luma(View<const T> red, Index channel_stride, View<T> result) {
  vision::check_shape(red, "image");
  require_that(result.rows == red.rows && result.cols == red.cols && result.col_stride == 1,
               "result must have the shape of the image, and contiguous rows");
  for (Index i = 0; i < red.rows; ++i)
    kernels<vision::PixelKernels<T>>().luma(&red(i, 0), channel_stride, red.col_stride, red.cols,
                                            &result(i, 0));
}

#define PYNMF_INSTANTIATE(T)                         \
  template double vision::unit_of(View<const T>);    \
  template void luma(View<const T>, Index, View<T>); \
  template void resize(View<const T>, View<T>, Levels);
#define PYNMF_INSTANTIATE_CONVERSIONS(T)                                      \
  PYNMF_INSTANTIATE(T)                                                        \
  template void vision::resample(View<const T>, View<float>, double, Levels); \
  template void vision::resample(View<const float>, View<T>, double, Levels);

PYNMF_INSTANTIATE_CONVERSIONS(std::uint8_t)
PYNMF_INSTANTIATE_CONVERSIONS(std::uint16_t)
PYNMF_INSTANTIATE_CONVERSIONS(double)
PYNMF_INSTANTIATE(float)
template void vision::resample(View<const float>, View<float>, double, Levels);

}  // namespace pynmf
