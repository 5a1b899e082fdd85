#include "vision/kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<float>;
using Four = Vec<float, 4>;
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
  } else if (sizeof(T) == 4 && gain == 1 && offset == 0) {
    __builtin_memcpy(row, values, n * sizeof(float));
  } else {
    const double top = sizeof(T) == 4 ? __FLT_MAX__ : __DBL_MAX__;
    for (Index j = 0; j < n; ++j) row[j] = T(max(-top, min(top, gain * values[j] + offset)));
  }
}

template <class T>
PYNMF_INLINE void weigh_channels(const T* __restrict red, Index channel, Index step, Index n,
                                 T* __restrict row) {
  using F = Factor<T>;
  for (Index j = 0; j < n; ++j) {
    const T* const pixel = red + j * step;
    const F value = F(0.299) * pixel[0] + F(0.587) * pixel[channel] + F(0.114) * pixel[2 * channel];
    row[j] = std::is_integral_v<T> ? T(int(value + F(0.5))) : T(value);
  }
}

// The usual layouts are spelled out, so that their loops are vectorised.
template <class T>
void luma(const T* red, Index channel, Index step, Index n, T* row) {
  if (channel == 1 && step == 3) return weigh_channels(red, 1, 3, n, row);
  if (channel == 1 && step == 4) return weigh_channels(red, 1, 4, n, row);
  if (channel == -1 && step == 4) return weigh_channels(red, -1, 4, n, row);
  weigh_channels(red, channel, step, n, row);
}

PYNMF_INLINE Four four(const float* from) {
  Four value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

// The sums of neighbouring lanes of a, then of b.
PYNMF_INLINE Four add_pairs(Four a, Four b) {
  return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

void gather(const float* row, const int* starts, const float* weights, Index taps, Index n,
            float* out) {
  for (Index j = 0; j < n; j += 4, weights += 4 * taps) {
    Four sums[4];
    for (int l = 0; l < 4; ++l) sums[l] = four(weights + l * taps) * four(row + starts[j + l]);
    for (Index k = 4; k < taps; k += 4)
      for (int l = 0; l < 4; ++l)
        sums[l] += four(weights + l * taps + k) * four(row + starts[j + l] + k);
    const Four result = add_pairs(add_pairs(sums[0], sums[1]), add_pairs(sums[2], sums[3]));
    __builtin_memcpy(out + j, &result, sizeof result);
  }
}

void halve(View<const float> image, View<float> out) {
  for (Index i = 0; i < out.rows; ++i) {
    const float* __restrict a = &image(2 * i, 0), * __restrict b = &image(2 * i + 1, 0);
    float* __restrict to = &out(i, 0);
    for (Index j = 0; j < out.cols; ++j)
      to[j] = 0.25f * ((a[2 * j] + b[2 * j]) + (a[2 * j + 1] + b[2 * j + 1]));
  }
}

// Catmull-Rom weights of four samples, for a point that lies t of the way from the second to the
// third. Linear interpolation would blur each frame by its own amount, which looks like change.
template <class T>
struct Cubic {
  T weights[4];

  PYNMF_INLINE explicit Cubic(T t)
      : weights{((-0.5f * t + 1) * t - 0.5f) * t, (1.5f * t - 2.5f) * t * t + 1,
                ((-1.5f * t + 2) * t + 0.5f) * t, (0.5f * t - 0.5f) * t * t} {}

  template <class Sample>
  PYNMF_INLINE Sample operator()(Sample a, Sample b, Sample c, Sample d) const {
    return (weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d);
  }
};

void shift(View<const float> image, float x, float y, View<float> out, float* row) {
  const float left = __builtin_floorf(x), top = __builtin_floorf(y);
  const Cubic across(x - left), down(y - top);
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
      from[k] = &image(min(max(i + Index(top) + k - 1, Index{0}), image.rows - 1), 0);
    float* line = row + 2;
    for (Index j = 0; j < n; j += width)
      store(line + j,
            down(load(from[0] + j), load(from[1] + j), load(from[2] + j), load(from[3] + j)));
    line[-2] = line[-1] = line[0];
    line[n] = line[n + 1] = line[n - 1];
    const float* at = line + Index(left);
    if (end - begin >= width) {
      for (Index next = begin; next < end; next += width) {
        const Index j = min(next, end - width);
        store(to + j, across(load(at + j - 1), load(at + j), load(at + j + 1), load(at + j + 2)));
      }
    } else {
      for (Index j = begin; j < end; ++j) to[j] = across(at[j - 1], at[j], at[j + 1], at[j + 2]);
    }
  }
}

// The four pixels of a row from col - 1 on, with the image's edge repeated.
PYNMF_INLINE Four near_edge(View<const float> image, int row, int col) {
  const float* const line = &image(min(max(row, 0), int(image.rows) - 1), 0);
  Four values;
  PYNMF_UNROLL for (int l = 0; l < 4; ++l) values[l] =
      line[min(max(col + l - 1, 0), int(image.cols) - 1)];
  return values;
}

// The places and weights of a run of pixels are found in vectors. Each pixel then blends its four
// rows, and four pixels at a time blend their columns.
void warp(View<const float> image, const float (&map)[2][3], View<float> out) {
  using Ints = Vec<std::int32_t>;
  constexpr int run = 64;
  const int last_col = int(image.cols) - 1, last_row = int(image.rows) - 1;
  V steps{};
  PYNMF_UNROLL for (int lane = 0; lane < width; ++lane) steps[lane] = float(lane);
  for (Index i = 0; i < out.rows; ++i) {
    for (Index first = 0; first < out.cols; first += run) {
      const int count = int(min<Index>(run, out.cols - first));
      alignas(64) std::int32_t cols[run], rows[run];
      alignas(64) float across[4][run], down[4][run];
      for (int j = 0; j < count; j += width) {
        const auto place = [&](const float (&line)[3], int last, std::int32_t* whole,
                               float (&weights)[4][run]) {
          const V exact = line[0] + line[2] * i + line[1] * (steps + float(first + j));
          const V within = min(max(exact, V{}), splat(float(last)));
          const Ints floor = __builtin_convertvector(within, Ints);
          const Cubic cubic(within - __builtin_convertvector(floor, V));
          store(whole + j, floor);
          PYNMF_UNROLL for (int k = 0; k < 4; ++k) store(weights[k] + j, cubic.weights[k]);
        };
        place(map[0], last_col, cols, across);
        place(map[1], last_row, rows, down);
      }
      for (int j = 0; j < count; j += 4) {
        Four terms[4], nearest;
        PYNMF_UNROLL for (int l = 0; l < 4; ++l) {
          const int col = cols[j + l], row = rows[j + l];
          const bool inside = col > 0 && col + 2 <= last_col && row > 0 && row + 2 <= last_row;
          terms[l] = Four{};
          PYNMF_UNROLL for (int k = 0; k < 4; ++k) {
            const Four line = __builtin_expect(inside, true) ? four(&image(row + k - 1, col - 1))
                                                             : near_edge(image, row + k - 1, col);
            terms[l] += down[k][j + l] * line;
            if (k == 1) nearest[l] = line[1];
          }
        }
        transpose(terms);
        Four value{};
        PYNMF_UNROLL for (int k = 0; k < 4; ++k) value += four(across[k] + j) * terms[k];
        value = nearest < 0 ? value : max(value, Four{});
        __builtin_memcpy(&out(i, first + j), &value, sizeof value);
      }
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
  sums.weight = sum_lanes(weight);
  sums.squares = sum_lanes(squares);
  for (int p = 0; p < P; ++p) {
    sums.right[p] = sum_lanes(right[p]);
    for (int q = 0; q <= p; ++q) sums.matrix[p][q] = sum_lanes(matrix[p][q]);
  }
}

void regress(const float* image, const float* basis, int unknowns, Index n, float gain,
             float offset, float scale, vision::NormalEquations& sums) {
  (unknowns == 3 ? regress_on<3> : regress_on<6>)(image, basis, n, gain, offset, scale, sums);
}

unsigned vote(const std::uint32_t* corner, Index stride, const Cascade::Stump* stumps, Index count,
              float threshold, unsigned alive) {
  using Bits = Vec<std::uint32_t>;
  using Ints = Vec<std::int32_t>;
  for (int first = 0; first < vision::row_multiple; first += width) {
    if ((alive >> first & ((1u << width) - 1)) == 0) continue;
    V votes = {};
    for (const Cascade::Stump* stump = stumps; stump != stumps + count; ++stump) {
      const auto [x, y, w, h] = stump->cell;
      Bits sums[4][4];
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
          sums[i][j] = load(corner + first + (y + i * h) * stride + x + j * w);
      const auto cell = [&](int i, int j) {
        return Ints(sums[i + 1][j + 1] - sums[i + 1][j] - sums[i][j + 1] + sums[i][j]);
      };
      // The pattern says, clockwise from the top left, which cells are no darker than the middle.
      // Its upper three bits choose a word of the set, and the lower five a bit of that.
      const Ints middle = cell(1, 1);
      const auto bright = [&](int i, int j) { return cell(i, j) >= middle; };
      Ints words[8];
      for (int k = 0; k < 8; ++k) words[k] = splat(stump->codes[k]);
      for (int j = 0, n = 4; j < 3; ++j, n /= 2)
        for (int k = 0; k < n; ++k) words[k] = bright(0, j) ? words[k + n] : words[k];
      Ints word = words[0];
      word = bright(1, 2) ? word >> 16 : word;
      word = bright(2, 2) ? word >> 8 : word;
      word = bright(2, 1) ? word >> 4 : word;
      word = bright(2, 0) ? word >> 2 : word;
      word = bright(1, 0) ? word >> 1 : word;
      votes += (word & 1) != 0 ? splat(stump->votes[0]) : splat(stump->votes[1]);
    }
    // The margin is OpenCV's: thresholds were trained to equal some sums exactly.
    for (int lane = 0; lane < width; ++lane)
      alive &= ~(unsigned(votes[lane] < threshold - 1e-5f) << (first + lane));
  }
  return alive;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf::vision {

namespace here = PYNMF_ISA;

template <class T>
template <Isa>
const PixelKernels<T>& PixelKernels<T>::compiled() {
  static constexpr PixelKernels table{here::add<T>, here::write<T>, here::luma<T>};
  return table;
}

template <Isa>
const ImageKernels& ImageKernels::compiled() {
  static constexpr ImageKernels table{here::gather, here::halve,  here::shift,   here::warp,
                                      here::fill,   here::median, here::regress, here::vote};
  return table;
}

template const PixelKernels<std::uint8_t>& PixelKernels<std::uint8_t>::compiled<here::this_isa>();
template const PixelKernels<std::uint16_t>& PixelKernels<std::uint16_t>::compiled<here::this_isa>();
template const PixelKernels<float>& PixelKernels<float>::compiled<here::this_isa>();
template const PixelKernels<double>& PixelKernels<double>::compiled<here::this_isa>();
template const ImageKernels& ImageKernels::compiled<here::this_isa>();

}  // namespace pynmf::vision
