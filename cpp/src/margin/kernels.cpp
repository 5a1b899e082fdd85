#include "margin/kernels.hpp"

#include "linalg/tiles.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<double>;
constexpr Index width = lanes<double>;

template <class Vector>
PYNMF_INLINE double total(Vector v) {
  double sum = 0;
  PYNMF_UNROLL for (int lane = 0; lane < int(sizeof v / sizeof v[0]); ++lane) sum += v[lane];
  return sum;
}

double inner(const double* a, const double* b, Index size) {
  V sums[4] = {};
  Index i = 0;
  for (; i + 4 * width <= size; i += 4 * width) {
    PYNMF_UNROLL for (int v = 0; v < 4; ++v) {
      sums[v] += load(a + i + v * width) * load(b + i + v * width);
    }
  }
  double sum = total(sums[0] + sums[1] + (sums[2] + sums[3]));
  for (; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

double peak(const double* a, Index size) {
  V tops{}, zeros{};
  Index i = 0;
  for (; i + width <= size; i += width) {
    const V values = load(a + i);
    tops = max(tops, max(values, -values));
    zeros += 0 * values;
  }
  double top = 0, zero = total(zeros);
  for (int lane = 0; lane < width; ++lane) top = max(top, tops[lane]);
  for (; i < size; ++i) top = max(top, max(a[i], -a[i])), zero += 0 * a[i];
  return top + zero;
}

void blend(double a_weight, const double* a, double b_weight, const double* b, double* out,
           Index size) {
  Index i = 0;
  for (; i + width <= size; i += width)
    store(out + i, a_weight * load(a + i) + b_weight * load(b + i));
  for (; i < size; ++i) out[i] = a_weight * a[i] + b_weight * b[i];
}

template <class T>
struct HingeSums {
  T value{}, slope{}, curvature{};

  PYNMF_INLINE void add(T margin, T change, double t) {
    const T excess = max(margin + t * change, T{});
    value += excess * excess;
    slope += excess * change;
    curvature += (excess > 0 ? change : T{}) * change;
  }
};

Parabola hinge(const double* margins, const double* change, double t, Index size) {
  HingeSums<V> wide;
  Index i = 0;
  for (; i + width <= size; i += width) wide.add(load(margins + i), load(change + i), t);
  HingeSums<double> sums{total(wide.value), total(wide.slope), total(wide.curvature)};
  for (; i < size; ++i) sums.add(margins[i], change[i], t);
  return {sums.value, 2 * sums.slope, 2 * sums.curvature};
}

void positive_part(double weight, const double* a, double* out, Index size) {
  Index i = 0;
  for (; i + width <= size; i += width) store(out + i, weight * max(load(a + i), V{}));
  for (; i < size; ++i) out[i] = weight * max(a[i], 0.0);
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
  const double squared_length = total(squares[0] + squares[1] + (squares[2] + squares[3]));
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
  static constexpr MarginKernels table{isa::inner, isa::peak, isa::blend, isa::hinge,
                                       isa::positive_part};
  return table;
}

template <class T>
template <Isa>
const ImageKernels<T>& ImageKernels<T>::compiled() {
  static constexpr ImageKernels table{PYNMF_ISA::finish<T>};
  return table;
}

template const MarginKernels& MarginKernels::compiled<Isa::PYNMF_ISA>();
template const ImageKernels<float>& ImageKernels<float>::compiled<Isa::PYNMF_ISA>();
template const ImageKernels<double>& ImageKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
