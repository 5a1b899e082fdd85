#include "vision/kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<float>;
constexpr int width = lanes<float>;
constexpr float missing = __builtin_nanf("");

// Floating-point pixels are scaled in double, since their factor may not fit a float.
template <class T>
using Factor = std::conditional_t<std::is_integral_v<T>, float, double>;

template <class T>
void add(const T* __restrict row, Index n, double weight, bool first, float* __restrict sum) {
  const auto w = Factor<T>(weight);
  if (first)
    for (Index j = 0; j < n; ++j) sum[j] = float(w * row[j]);
  else
    for (Index j = 0; j < n; ++j) sum[j] += float(w * row[j]);
}

template <class T>
void write(const float* __restrict values, Index n, double gain, double offset, T* __restrict row) {
  if constexpr (std::is_integral_v<T>) {
    const float a = float(gain), b = float(offset) + 0.5f, top = T(-1);
    for (Index j = 0; j < n; ++j) row[j] = T(int(min(max(a * values[j] + b, 0.f), top)));
  } else {
    const double top = sizeof(T) == 4 ? __FLT_MAX__ : __DBL_MAX__;
    for (Index j = 0; j < n; ++j) row[j] = T(max(-top, min(top, gain * values[j] + offset)));
  }
}

void gather(const float* __restrict row, const int* __restrict starts,
            const float* __restrict weights, Index taps, Index n, float* __restrict out) {
  for (Index j = 0; j < n; ++j) out[j] = weights[j] * row[starts[j]];
  for (Index k = 1; k < taps; ++k)
    for (Index j = 0; j < n; ++j) out[j] += weights[k * n + j] * (row + k)[starts[j]];
}

void halve(View<const float> image, View<float> out) {
  for (Index i = 0; i < out.rows; ++i) {
    const float* __restrict a = &image(2 * i, 0), * __restrict b = &image(2 * i + 1, 0);
    float* __restrict to = &out(i, 0);
    for (Index j = 0; j < out.cols; ++j)
      to[j] = 0.25f * ((a[2 * j] + b[2 * j]) + (a[2 * j + 1] + b[2 * j + 1]));
  }
}

// Catmull-Rom weights of the samples at whole - 1 ... whole + 2. Linear interpolation would blur
// each frame by its own amount, and that would look like change.
struct Cubic {
  Index whole;
  float w[4];

  PYNMF_INLINE explicit Cubic(float position) : whole(Index(__builtin_floorf(position))) {
    const float t = position - float(whole), s = 1 - t;
    w[0] = -0.5f * t * s * s;
    w[1] = 1 + t * t * (1.5f * t - 2.5f);
    w[2] = 1 + s * s * (1.5f * s - 2.5f);
    w[3] = -0.5f * s * t * t;
  }

  PYNMF_INLINE V blend(const float* a, const float* b, const float* c, const float* d) const {
    return (w[0] * load(a) + w[1] * load(b)) + (w[2] * load(c) + w[3] * load(d));
  }
};

void shift(View<const float> image, float x, float y, View<float> out, float* row) {
  const Cubic across(x), down(y);
  const Index n = image.cols, padded = out.row_stride;
  // Output columns [begin, end) lie within half a pixel of the image.
  const Index nearest = Index(__builtin_floorf(x + 0.5f));
  const Index begin = min(max(-nearest, Index{0}), n), end = max(min(n - nearest, n), begin);
  for (Index i = 0; i < out.rows; ++i) {
    float* to = &out(i, 0);
    for (Index j = 0; j < padded; j += width) store(to + j, splat(missing));
    if (i + y < -0.5f || i + y > image.rows - 0.5f) continue;
    const float* from[4];
    for (int k = 0; k < 4; ++k)
      from[k] = &image(min(max(i + down.whole + k - 1, Index{0}), image.rows - 1), 0);
    float* line = row + 2;
    for (Index j = 0; j < n; j += width)
      store(line + j, down.blend(from[0] + j, from[1] + j, from[2] + j, from[3] + j));
    line[-2] = line[-1] = line[0];
    line[n] = line[n + 1] = line[n - 1];
    const float* at = line + across.whole;
    if (end - begin >= width) {
      for (Index next = begin; next < end; next += width) {
        const Index j = min(next, end - width);
        store(to + j, across.blend(at + j - 1, at + j, at + j + 1, at + j + 2));
      }
    } else {
      const float* w = across.w;
      for (Index j = begin; j < end; ++j)
        to[j] = (w[0] * at[j - 1] + w[1] * at[j]) + (w[2] * at[j + 1] + w[3] * at[j + 2]);
    }
  }
}

void fill(float* values, const float* fallback, float gain, Index n) {
  for (Index j = 0; j < n; j += width) {
    const V value = load(values + j);
    store(values + j, value == value ? max(value, V{}) : gain * load(fallback + j));
  }
}

void median(const float* images, Index stride, int count, Index n, float* out) {
  for (Index j = 0; j < n; j += width) {
    V sorted[vision::max_median];
    for (int t = 0; t < count; ++t) {
      V value = load(images + t * stride + j);
      for (int k = 0; k < t; ++k) {
        const V other = sorted[k];
        sorted[k] = min(other, value);
        value = max(other, value);
      }
      sorted[t] = value;
    }
    store(out + j, sorted[count / 2]);
  }
}

PYNMF_INLINE double total(V value) {
  float sum = 0;
  for (int lane = 0; lane < width; ++lane) sum += value[lane];
  return sum;
}

template <int P>
void regress_on(const float* image, const float* basis, Index n, float gain, float offset,
                float scale, vision::NormalEquations& sums) {
  V matrix[P][P] = {}, right[P] = {}, weight = {}, squares = {};
  const float sharpness = 1 / (scale * scale);
  for (Index j = 0; j < n; j += width) {
    V b[P];
    for (int p = 0; p < P; ++p) b[p] = load(basis + p * n + j);
    V r = load(image + j) - gain * b[0] - offset;
    const auto present = r == r;
    r = present ? r : V{};
    const V spread = 1 + sharpness * r * r, w = present ? 1 / (spread * spread) : V{};
    weight += w;
    squares += w * r * r;
#pragma GCC unroll 6
    for (int p = 0; p < P; ++p) {
      const V weighted = w * b[p];
      right[p] += weighted * r;
#pragma GCC unroll 6
      for (int q = 0; q <= p; ++q) matrix[p][q] += weighted * b[q];
    }
  }
  sums.weight = total(weight);
  sums.squares = total(squares);
  for (int p = 0; p < P; ++p) {
    sums.right[p] = total(right[p]);
    for (int q = 0; q <= p; ++q) sums.matrix[p][q] = total(matrix[p][q]);
  }
}

void regress(const float* image, const float* basis, int unknowns, Index n, float gain,
             float offset, float scale, vision::NormalEquations& sums) {
  (unknowns == 3 ? regress_on<3> : regress_on<6>)(image, basis, n, gain, offset, scale, sums);
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf::vision {

namespace here = PYNMF_ISA;

template <class T>
template <Isa>
const PixelKernels<T>& PixelKernels<T>::compiled() {
  static constexpr PixelKernels table{here::add<T>, here::write<T>};
  return table;
}

template <Isa>
const ImageKernels& ImageKernels::compiled() {
  static constexpr ImageKernels table{here::gather, here::halve,  here::shift,
                                      here::fill,   here::median, here::regress};
  return table;
}

template const PixelKernels<std::uint8_t>& PixelKernels<std::uint8_t>::compiled<here::this_isa>();
template const PixelKernels<std::uint16_t>& PixelKernels<std::uint16_t>::compiled<here::this_isa>();
template const PixelKernels<float>& PixelKernels<float>::compiled<here::this_isa>();
template const PixelKernels<double>& PixelKernels<double>::compiled<here::this_isa>();
template const ImageKernels& ImageKernels::compiled<here::this_isa>();

}  // namespace pynmf::vision
