#include "dtw/window_kernels.hpp"

#include "dtw/boxes.hpp"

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

// Some consecutive windows, one in each lane.
class Group {
 public:
  static constexpr int N = 2, size = N * L;

  // The sums begin at the first window.
  template <class T>
  PYNMF_INLINE Group(const Windows<T>& windows, double anchor, const double* sums,
                     const double* squares, const double* bounds) {
    const Index m = windows.length;
    PYNMF_UNROLL
    for (int v = 0; v < N; ++v) {
      const V mean = (load(sums + v * L + m) - load(sums + v * L)) * (1.0 / m);
      const V mean_square = (load(squares + v * L + m) - load(squares + v * L)) * (1.0 / m);
      scale_[v] =
          windows.normalize ? inverse_deviation(mean, mean_square) : splat(1 / windows.unit);
      shift_[v] = windows.normalize ? -mean * scale_[v] : splat(anchor);
      total_[v] = load(bounds + v * L);
    }
  }

  PYNMF_INLINE void add_segments(const Outline& outline, const double* sums) {
    V before[N];
    PYNMF_UNROLL
    for (int v = 0; v < N; ++v) before[v] = load(sums + v * L);
    for (const Segment* segment = outline.segments; segment != outline.segments_end; ++segment) {
      PYNMF_UNROLL
      for (int v = 0; v < N; ++v) {
        const V after = load(sums + v * L + segment->end);
        const V gap = gap_to(segment->box, value((after - before[v]) * segment->share, v));
        total_[v] += segment->box.weight * gap * gap;
        before[v] = after;
      }
    }
  }

  PYNMF_INLINE void add_peaks(const Outline& outline, Envelope<double> boxes, double limit) {
    for (const Peak* peak = outline.peaks; peak != outline.peaks_end && within(limit);)
      for (const Peak* end = peak + min<Index>(outline.peaks_end - peak, 8); peak != end; ++peak) {
        const double* sides = (peak->sign > 0 ? boxes.upper : boxes.lower) + peak->row;
        PYNMF_UNROLL
        for (int v = 0; v < N; ++v) {
          const V gap = max(peak->level - peak->sign * value(load(sides + v * L), v), V{});
          const V part = min(gap, splat(peak->height));
          total_[v] += peak->weight * part * (2 * gap - part);
        }
      }
  }

  PYNMF_INLINE bool within(double limit) const { return any(min(total_[0], total_[1]) <= limit); }

  PYNMF_INLINE void write(double* bounds) const {
    PYNMF_UNROLL
    for (int v = 0; v < N; ++v) store(bounds + v * L, total_[v]);
  }

 private:
  // What a difference from the anchor stands for in a window.
  PYNMF_INLINE V value(V difference, int v) const { return difference * scale_[v] + shift_[v]; }

  V scale_[N], shift_[N], total_[N];
};

// For each frame, the box around the differences from the anchor within the radius. It may hold
// frames outside a window, which only makes it wider.
template <class T>
[[gnu::noinline]] Envelope<double> boxes_around(View<const T> column, Index m, double unit,
                                                Index radius, double* memory) {
  const Index count = column.rows + Group::size;
  double *const lower = memory, *const upper = memory + count + 2 * radius + L;
  const double anchor = unit * column(m - 1, 0);
  for (Index j = 0; j < column.rows; ++j) lower[radius + j] = unit * column(j, 0) - anchor;
  for (Index j = 0; j < radius; ++j) lower[j] = lower[radius];
  const double last = lower[radius + column.rows - 1];
  for (Index j = radius + column.rows; j < count + 2 * radius; ++j) lower[j] = last;
  slide_box(lower, upper, count, 2 * radius + 1, 1);
  return {lower, upper};
}

template <class T>
void add_bounds(const Windows<T>& windows, Index first, Index count, const Outline& outline,
                double limit, double* memory, double* bounds) {
  const Index m = windows.length, size = 2 * m + tile_candidates;
  double *const sums = memory, *const squares = memory + size;
  const View<const T> column = windows.series.block(first, outline.dim, count + m - 1, 1);
  sum_outwards(column, m, windows.unit, sums, squares);
  Envelope<double> boxes = {};
  for (Index s = 0; s < count; s += Group::size) {
    Group group(windows, column(m - 1, 0), sums + s, squares + s, bounds + s);
    group.add_segments(outline, sums + s);
    if (limit < infinity<double> && group.within(limit)) {
      if (!boxes.lower)
        boxes = boxes_around(column, m, windows.unit, outline.radius, squares + size);
      group.add_peaks(outline, boxes.from(s), limit);
    }
    group.write(bounds + s);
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
  static constexpr WindowKernels table{warp::add_bounds<T>, warp::standardise<T>};
  return table;
}

template const WindowKernels<float>& WindowKernels<float>::compiled<PYNMF_ISA::this_isa>();
template const WindowKernels<double>& WindowKernels<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
