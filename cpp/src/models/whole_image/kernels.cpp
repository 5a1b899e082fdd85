#include "models/whole_image/kernels.hpp"

#include "linalg/tiles.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<double>;
constexpr Index width = lanes<double>;

double inner(const double* a, const double* b, Index size) {
  V sums[4] = {};
  Index i = 0;
  for (; i + 4 * width <= size; i += 4 * width) {
    PYNMF_UNROLL for (int v = 0; v < 4; ++v) {
      sums[v] += load(a + i + v * width) * load(b + i + v * width);
    }
  }
  double sum = sum_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
  for (; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

Parabola change(const double* from, const double* to, const double* gradient, Index size) {
  V slopes{}, squares{};
  Index i = 0;
  for (; i + width <= size; i += width) {
    const V d = load(to + i) - load(from + i);
    slopes += d * load(gradient + i), squares += d * d;
  }
  Parabola sums{0, sum_lanes(slopes), sum_lanes(squares)};
  for (; i < size; ++i) {
    const double d = to[i] - from[i];
    sums.slope += d * gradient[i], sums.curvature += d * d;
  }
  return sums;
}

void blend(double a_weight, const double* a, double b_weight, const double* b, double* out,
           Index size) {
  Index i = 0;
  for (; i + width <= size; i += width)
    store(out + i, a_weight * load(a + i) + b_weight * load(b + i));
  for (; i < size; ++i) out[i] = a_weight * a[i] + b_weight * b[i];
}

void line_sums(View<const double> image, double* rows, double* columns) {
  __builtin_memset(columns, 0, image.cols * sizeof(double));
  for (Index y = 0; y < image.rows; ++y) {
    const double* const line = &image(y, 0);
    V sums{};
    Index x = 0;
    for (; x + width <= image.cols; x += width) {
      sums += load(line + x);
      store(columns + x, load(columns + x) + load(line + x));
    }
    double sum = sum_lanes(sums);
    for (; x < image.cols; ++x) sum += line[x], columns[x] += line[x];
    rows[y] = sum;
  }
}

void outer_sum(const double* down, const double* across, View<double> image) {
  for (Index y = 0; y < image.rows; ++y) {
    double* const line = &image(y, 0);
    Index x = 0;
    for (; x + width <= image.cols; x += width) store(line + x, down[y] + load(across + x));
    for (; x < image.cols; ++x) line[x] = down[y] + across[x];
  }
}

Parabola hinge(const double* margins, const double* change, double t, Index size) {
  V values[2] = {}, slopes[2] = {}, curvatures[2] = {};
  for (Index i = 0; i < size; i += 2 * width) {
    PYNMF_UNROLL for (int v = 0; v < 2; ++v) {
      const V rate = load(change + i + v * width);
      const V margin = load(margins + i + v * width) + t * rate;
      const V excess = margin > 0 ? margin : V{};
      values[v] += excess * excess;
      slopes[v] += excess * rate;
      curvatures[v] += (margin > 0 ? rate : V{}) * rate;
    }
  }
  return {sum_lanes(values[0] + values[1]), 2 * sum_lanes(slopes[0] + slopes[1]),
          2 * sum_lanes(curvatures[0] + curvatures[1])};
}

constexpr Index tile_row = tile_width<double>;

void gaps(double* scores, Index classes, const Index* labels, Index samples, double offset) {
  double shifts[tile_row] = {};
  for (Index i = 0; i < samples; ++i) shifts[i] = offset - scores[labels[i] * tile_row + i];
  for (double* row = scores; row < scores + classes * tile_row; row += tile_row)
    PYNMF_UNROLL for (Index i = 0; i < tile_row; i += width) {
      store(row + i, load(row + i) + load(shifts + i));
    }
  for (Index i = 0; i < samples; ++i) scores[labels[i] * tile_row + i] = 0;
}

void slopes(const double* margins, Index classes, const Index* labels, Index samples, double weight,
            double* out) {
  V sums[tile_row / width] = {};
  for (Index at = 0; at < classes * tile_row; at += tile_row)
    PYNMF_UNROLL for (Index v = 0; v < tile_row / width; ++v) {
      const V slope = weight * max(load(margins + at + v * width), V{});
      store(out + at + v * width, slope);
      sums[v] -= slope;
    }
  double own[tile_row];
  PYNMF_UNROLL for (Index v = 0; v < tile_row / width; ++v) store(own + v * width, sums[v]);
  for (Index i = 0; i < samples; ++i) out[labels[i] * tile_row + i] = own[i];
}

template <class T>
double peak(const T* a, Index size, Index stride) {
  Vec<T> tops{}, zeros{};
  Index i = 0;
  for (; stride == 1 && i + lanes<T> <= size; i += lanes<T>) {
    const Vec<T> values = load(a + i);
    tops = max(tops, max(values, -values));
    zeros += 0 * values;
  }
  T top = 0, zero = T(sum_lanes(zeros));
  for (int lane = 0; lane < lanes<T>; ++lane) top = max(top, tops[lane]);
  for (; i < size; ++i) {
    const T value = a[i * stride];
    top = max(top, max(value, -value)), zero += 0 * value;
  }
  return top + zero;
}

template <class T>
bool finish(View<T> sum, const T* weights, Index earlier, T floor, View<T> image) {
  constexpr Index row = tile_width<T>, step = lanes<T>;
  Vec<T> squares[4] = {};
  for (Index tile = 0; tile < sum.rows; ++tile) {
    for (Index column = 0; column < row; column += 4 * step) {
      T* const own = &sum(tile, 0) + column;
      const T* other = &image(tile, 0) + column - earlier * row;
      Vec<T> values[4];
      PYNMF_UNROLL for (int v = 0; v < 4; ++v) values[v] = load(own + v * step);
      for (Index l = 0; l < earlier; ++l, other += row) {
        PYNMF_UNROLL for (int v = 0; v < 4; ++v) values[v] += weights[l] * load(other + v * step);
      }
      PYNMF_UNROLL for (int v = 0; v < 4; ++v) {
        values[v] = max(values[v], splat(floor));
        squares[v] += values[v] * values[v];
        store(own + v * step, values[v]);
      }
    }
  }
  const double squared_length = sum_lanes(squares[0] + squares[1] + (squares[2] + squares[3]));
  if (!(squared_length > (sizeof(T) == 4 ? 1e-28 : 1e-200))) return false;
  const T reciprocal = T(1 / __builtin_sqrt(squared_length));
  for (Index tile = 0; tile < sum.rows; ++tile)
    for (Index column = 0; column < row; column += step)
      store(&image(tile, 0) + column, reciprocal * load(&sum(tile, 0) + column));
  return true;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const MarginKernels& MarginKernels::compiled() {
  namespace isa = PYNMF_ISA;
  static constexpr MarginKernels table{isa::inner,     isa::change, isa::blend, isa::line_sums,
                                       isa::outer_sum, isa::hinge,  isa::gaps,  isa::slopes};
  return table;
}

template <class T>
template <Isa>
const RealKernels<T>& RealKernels<T>::compiled() {
  static constexpr RealKernels table{PYNMF_ISA::peak<T>, PYNMF_ISA::finish<T>};
  return table;
}

template const MarginKernels& MarginKernels::compiled<Isa::PYNMF_ISA>();
template const RealKernels<float>& RealKernels<float>::compiled<Isa::PYNMF_ISA>();
template const RealKernels<double>& RealKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
