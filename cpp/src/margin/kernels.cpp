#include "margin/kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<double>;
constexpr Index width = lanes<double>;

PYNMF_INLINE double total(V v) {
  double sum = 0;
  PYNMF_UNROLL for (int lane = 0; lane < width; ++lane) sum += v[lane];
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

double add_and_clip(double* image, const double* addend, double floor, Index size) {
  Index i = 0;
  for (; i + width <= size; i += width)
    store(image + i, max(load(image + i) + load(addend + i), splat(floor)));
  for (; i < size; ++i) image[i] = max(image[i] + addend[i], floor);
  return inner(image, image, size);
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const MarginKernels& MarginKernels::compiled() {
  namespace isa = PYNMF_ISA;
  static constexpr MarginKernels table{isa::inner, isa::blend, isa::hinge, isa::add_and_clip};
  return table;
}

template const MarginKernels& MarginKernels::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
