#include "dtw/window_kernels.hpp"

#include "dtw/vectors.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

using V = Vec<double>;
constexpr int L = lanes<double>;

// One over the standard deviation, or 0 for constant values.
PYNMF_INLINE V inverse_deviation(V mean, V mean_square) {
  constexpr double least = 0x1p-960;  // Below it, squares have underflowed.
  const V variance = mean_square - mean * mean;
  return variance > least ? 1 / roots<double>(max(variance, splat(least))) : V{};
}

// Sets sums[j] - sums[i] to the sum over frames i to j - 1 of a column's differences from its
// anchor, frame m - 1, and likewise for their squares. Later frames repeat the last.
template <class T>
PYNMF_INLINE void sum_outwards(View<const T> column, Index m, double unit, double* sums,
                               double* squares) {
  const double anchor = unit * column(m - 1, 0);
  double left = 0, left_squares = 0, right = 0, right_squares = 0;
  for (Index d = 0; d < m; ++d) {
    const double x = unit * column(m - 1 - d, 0) - anchor;
    const double y = unit * column(min(m - 1 + d, column.rows - 1), 0) - anchor;
    sums[m - 1 - d] = left -= x;
    squares[m - 1 - d] = left_squares -= x * x;
    sums[m + d] = right += y;
    squares[m + d] = right_squares += y * y;
  }
  for (Index j = 2 * m; j < 2 * m + tile_candidates; ++j) sums[j] = squares[j] = 0;
}

template <class T>
void coarse(const Windows<T>& windows, Index first, Index count, const Index* edges, Index segments,
            const MeanBox<double>* boxes, double* memory, double* bounds) {
  constexpr int N = 2;
  const Index m = windows.length, dims = windows.series.cols;
  double *const sums = memory, *const squares = memory + windows.memory() / 2;
  for (Index k = 0; k < dims; ++k) {
    const View<const T> column = windows.series.block(first, k, count + m - 1, 1);
    sum_outwards(column, m, windows.unit, sums, squares);
    for (Index s = 0; s < count; s += N * L) {
      // A mean difference d from the anchor stands for the value scale * d + shift.
      V scale[N], shift[N], before[N], total[N];
      PYNMF_UNROLL
      for (int v = 0; v < N; ++v) {
        const Index at = s + v * L;
        before[v] = load(sums + at);
        total[v] = k ? load(bounds + at) : V{};
        const V mean = (load(sums + at + m) - before[v]) * (1.0 / m);
        const V mean_square = (load(squares + at + m) - load(squares + at)) * (1.0 / m);
        scale[v] =
            windows.normalize ? inverse_deviation(mean, mean_square) : splat(1 / windows.unit);
        shift[v] = windows.normalize ? -mean * scale[v] : splat<double>(column(m - 1, 0));
      }
      for (Index segment = 0; segment < segments; ++segment) {
        const MeanBox<double> box = boxes[segment * dims + k];
        const double share = 1 / double(edges[segment + 1] - edges[segment]);
        PYNMF_UNROLL
        for (int v = 0; v < N; ++v) {
          const V after = load(sums + s + v * L + edges[segment + 1]);
          const V gap = gap_to(box, (after - before[v]) * share * scale[v] + shift[v]);
          total[v] += box.weight * gap * gap;
          before[v] = after;
        }
      }
      PYNMF_UNROLL
      for (int v = 0; v < N; ++v) store(bounds + s + v * L, total[v]);
    }
  }
}

template <class T>
void standardise(const Windows<T>& windows, Index start, double* __restrict memory,
                 T* __restrict out) {
  const Index m = windows.length, dims = windows.series.cols;
  for (Index k = 0; k < dims; ++k) {
    const View<const T> column = windows.series.block(start, k, m, 1);
    const double unit = windows.unit, anchor = unit * column(0, 0);
    for (Index j = 0; j < m; ++j) memory[j] = unit * column(j, 0) - anchor;
    for (Index j = m; j < m + 2 * L; ++j) memory[j] = 0;
    V sums[2] = {}, squares[2] = {};
    for (Index j = 0; j < m; j += 2 * L) {
      PYNMF_UNROLL
      for (int v = 0; v < 2; ++v) {
        const V values = load(memory + j + v * L);
        sums[v] += values;
        squares[v] += values * values;
      }
    }
    const double mean = sum_lanes(sums[0] + sums[1]) / m;
    const double scale =
        inverse_deviation(splat(mean), splat(sum_lanes(squares[0] + squares[1]) / m))[0];
    for (Index j = 0; j < m; ++j) out[j * dims + k] = T((memory[j] - mean) * scale);
  }
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA::warp

namespace pynmf::warping {

template <class T>
template <Isa>
const WindowKernels<T>& WindowKernels<T>::compiled() {
  namespace warp = PYNMF_ISA::warp;
  static constexpr WindowKernels table{warp::coarse<T>, warp::standardise<T>};
  return table;
}

template const WindowKernels<float>& WindowKernels<float>::compiled<PYNMF_ISA::this_isa>();
template const WindowKernels<double>& WindowKernels<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
