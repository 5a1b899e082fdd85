#include "dtw/bounds.hpp"

#include "dtw/boxes.hpp"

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

template <class T, bool absolute>
PYNMF_INLINE void add_means(const T* means, const MeanBox<T>* boxes, Index size, T* bounds) {
  constexpr int L = lanes<T>, N = tile_candidates / L < 8 ? tile_candidates / L : 8;
  for (Index first = 0; first < tile_candidates; first += N * L) {
    Vec<T> sums[N] = {};
    for (Index i = 0; i < size; ++i) {
      const MeanBox<T> box = boxes[i];
      PYNMF_UNROLL
      for (int v = 0; v < N; ++v) {
        const Vec<T> gap = gap_to(box, load(means + i * tile_candidates + first + v * L));
        sums[v] += box.weight * (absolute ? gap : gap * gap);
      }
    }
    PYNMF_UNROLL
    for (int v = 0; v < N; ++v) store(bounds + first + v * L, sums[v]);
  }
}

template <class T>
void coarse(const T* means, const MeanBox<T>* boxes, Index size, DtwMetric metric, T* bounds) {
  if (metric == DtwMetric::absolute) return add_means<T, true>(means, boxes, size, bounds);
  add_means<T, false>(means, boxes, size, bounds);
  if (metric == DtwMetric::euclidean)
    for (Index i = 0; i < tile_candidates; ++i) bounds[i] = root(bounds[i]);
}

template <class T>
Envelope<T> second_boxes(Index rows, View<const T> b, Envelope<T> box, Index below, Index above,
                         T* memory) {
  const Index dims = b.cols, size = (rows + below + above) * dims;
  T *const lower = memory, *const upper = memory + size + lanes<T>;
  // Without a band all rows have one box.
  const bool one_box = below == rows - 1 && above == b.rows - 1;
  const Index count = one_box ? 1 : rows, width = one_box ? b.rows : below + above + 1;
  const Index start = one_box ? 0 : below * dims, last = start + (b.rows - 1) * dims;
  for (Index i = 0; i < b.rows * dims; ++i)
    lower[start + i] = min(max(b.data[i], box.lower[i]), box.upper[i]);
  // The end frames of b are not moved, since their boxes hold only the corner cells. They also
  // stand for the frames beyond them.
  for (Index k = 0; k < dims; ++k) {
    const T head = b(0, k), tail = b(b.rows - 1, k);
    for (Index i = k; i < start + dims; i += dims) lower[i] = head;
    for (Index i = last + k; i < (count + width - 1) * dims; i += dims) lower[i] = tail;
  }
  slide_box(lower, upper, count, width, dims);
  for (Index done = count; done < rows; done *= 2) {
    const Index bytes = min(done, rows - done) * dims * sizeof(T);
    __builtin_memcpy(lower + done * dims, lower, bytes);
    __builtin_memcpy(upper + done * dims, upper, bytes);
  }
  // The corner cells have paid for the first and last frames of the query.
  for (Index k = 0; k < dims; ++k) {
    lower[k] = lower[(rows - 1) * dims + k] = -infinity<T>;
    upper[k] = upper[(rows - 1) * dims + k] = infinity<T>;
  }
  return {lower, upper};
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
Index count_dead(const T* values, const T* tails, Index count, Index direction, const T* limits) {
  constexpr int L = lanes<T>;
  for (Index i = 0; i < count; ++i) {
    const Vec<T> least = load(values + i * direction * L) + load(tails + i * direction * L);
    if (any(least <= load(limits))) return i;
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
  static constexpr BoundKernels table{warp::coarse<T>, warp::total<T>, warp::second_boxes<T>,
                                      warp::tails<T>, warp::count_dead<T>};
  return table;
}

template const BoundKernels<float>& BoundKernels<float>::compiled<PYNMF_ISA::this_isa>();
template const BoundKernels<double>& BoundKernels<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
