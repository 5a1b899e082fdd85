#include "dtw/bounds.hpp"

#include "dtw/vectors.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

template <class V>
PYNMF_INLINE V excess(V value, V lower, V upper, DtwMetric metric) {
  const V outside = value - min(max(value, lower), upper);
  return metric == DtwMetric::absolute ? max(outside, -outside) : outside * outside;
}

template <class T>
T total(const T* b, Index size, Envelope<T> box, DtwMetric metric) {
  constexpr int L = lanes<T>;
  const auto at = [&](Index i) {
    return excess(load(b + i), load(box.lower + i), load(box.upper + i), metric);
  };
  Vec<T> even = {}, odd = {};
  Index i = 0;
  for (; i + 2 * L <= size; i += 2 * L) even += at(i), odd += at(i + L);
  if (i + L <= size) even += at(i), i += L;
  T sum = sum_lanes(even + odd);
  for (; i < size; ++i) sum += excess(b[i], box.lower[i], box.upper[i], metric);
  // The root of a sum is at most the sum of the roots.
  return metric == DtwMetric::euclidean ? root(sum) : sum;
}

template <class T>
void tails(const Problem<T>& p, const T* lengths, Envelope<T> box, T* tails) {
  using V = Vec<T>;
  constexpr int L = lanes<T>;
  V tail = {};
  for (Index j = p.b_length - 1; j >= 0; --j) {
    store(tails + j * L, tail);
    V sum = {};
    for (Index i = j * p.dims; i < (j + 1) * p.dims; ++i)
      sum += excess(load(p.b + i * L), splat(box.lower[i]), splat(box.upper[i]), p.metric);
    if (p.metric == DtwMetric::euclidean) sum = roots<T>(sum);
    tail += splat(T(j)) < load(lengths) ? sum : V{};
  }
}

template <class T>
Index count_dead(const T* values, const T* tails, Index count, Index direction, T limit) {
  constexpr int L = lanes<T>;
  for (Index i = 0; i < count; ++i) {
    const Vec<T> least = load(values + i * direction * L) + load(tails + i * direction * L);
    if (fold(least, [](auto x, auto y) { return min(x, y); }) <= limit) return i;
  }
  return count;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA::warp

namespace pynmf::warping {

template <class T>
template <Isa>
const BoundKernels<T>& BoundKernels<T>::compiled() {
  namespace warp = PYNMF_ISA::warp;
  static constexpr BoundKernels table{warp::total<T>, warp::tails<T>, warp::count_dead<T>};
  return table;
}

template const BoundKernels<float>& BoundKernels<float>::compiled<PYNMF_ISA::this_isa>();
template const BoundKernels<double>& BoundKernels<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
