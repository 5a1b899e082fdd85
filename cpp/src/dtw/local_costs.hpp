// Fills a tile with a strip's local costs, ahead of the recurrence. For kernel sources only.
//
// Vector s * R + r of a tile is what register r meets at column `column + s`. Unless they are
// summed along frames, the dimensions are added in order, so every layout gives the same bits.
#pragma once

#include "dtw/frame_sums.hpp"
#include "dtw/layout.hpp"

namespace pynmf::PYNMF_ISA::warp {

// How many columns are filled at once. A multiple of every vector length.
constexpr int tile_columns = 64;
// How many dimensions are added at once: their part of a and b stays in the first-level cache.
constexpr Index dims_at_once = 50, dims_along_at_once = 512;

// Adds dimensions `from` to `to` of the costs between R vectors a(r, k) and C vectors
// b[c][k * stride] to out(r, c). It takes differences, because |a|^2 + |b|^2 - 2ab cancels on
// frames that are nearly equal.
template <bool absolute, int R, int C, class T, class A, class Out>
PYNMF_INLINE void add_costs(A a, const T* const* b, Index stride, Index from, Index to, Out out) {
  using V = Vec<T>;
  V sum[R * C];
  PYNMF_UNROLL
  for (int v = 0; v < R * C; ++v) sum[v] = from ? load(out(v % R, v / R)) : V{};
  Index k = from;
  do {
    PYNMF_UNROLL
    for (int v = 0; v < R * C; ++v) {
      const V difference = a(v % R, k) - load(b[v / R] + k * stride);
      sum[v] = add_difference<T>(sum[v], difference, absolute);
    }
  } while (++k < to);
  PYNMF_UNROLL
  for (int v = 0; v < R * C; ++v) store(out(v % R, v / R), sum[v]);
}

// Computes the costs where the registers want them, also those outside the band.
template <class Layout, bool absolute, class T = typename Layout::T>
[[gnu::noinline]] void fill_in_place(const Problem<T>& p, Index row, Index column, Index count,
                                     T* tile) {
  constexpr int R = Layout::R, L = Layout::L, C = vector_registers / 2 / R;
  const T* a = p.a + row * p.dims;
  for (Index from = 0; from < p.dims; from += dims_at_once)
    for (Index s = 0; s < count; s += C) {
      const T* b[C];
      PYNMF_UNROLL
      for (int c = 0; c < C; ++c) b[c] = Layout::columns(p, column + s + c);
      add_costs<absolute, R, C>(
          [&](int r, Index k) { return Layout::rows(a + k * Layout::height, r); }, b,
          Layout::dim_stride(p), from, min(from + dims_at_once, p.dims),
          [&](int r, int c) { return tile + ((s + c) * R + r) * L; });
    }
}

// Moves the costs of each lane's row into register r's part of a tile. Returns zeros unless they
// hold NaN or minus infinity.
template <class Layout, class Rows, class T = typename Layout::T>
PYNMF_INLINE Vec<T> skew(Rows row_of_lane, int r, Index count, T* tile) {
  constexpr int R = Layout::R, L = Layout::L;
  Vec<T> probe = {};
  for (Index s = 0; s < count; s += L) {
    const Vec<T> sum = transpose_block<T>([&](int lane) { return row_of_lane(lane) + s; },
                                          [&](int c) { return tile + ((s + c) * R + r) * L; });
    probe += min(Vec<T>{}, sum) * 0;
  }
  return probe;
}

// The costs between R frames and `count` vectors of the transposed b, C vectors at a time.
template <bool absolute, int R, int C, class T>
PYNMF_INLINE void add_rows(const T* const* a, Index a_stride, const T* b, Index stride, Index count,
                           Index from, Index to, T* out) {
  constexpr int L = lanes<T>;
  for (; count >= C; count -= C, b += C * L, out += C * L) {
    const T* columns[C];
    for (int c = 0; c < C; ++c) columns[c] = b + c * L;
    add_costs<absolute, R, C>([&](int r, Index k) { return splat(a[r][k * a_stride]); }, columns,
                              stride, from, to,
                              [&](int r, int c) { return out + r * tile_columns + c * L; });
  }
  if constexpr (C > 1) add_rows<absolute, R, C / 2>(a, a_stride, b, stride, count, from, to, out);
}

// The same from the frames of b as they lie, for `count` columns from j, C at a time.
template <bool absolute, int R, int C, class T>
[[gnu::noinline]] void add_rows_along(const T* const* a, View<const T> b, Index j, Index count,
                                      Index from, Index to, T* out, Ahead ahead) {
  for (Index s = 0; s < count; s += C) {
    const T* frames[C];
    PYNMF_UNROLL
    for (int c = 0; c < C; ++c) frames[c] = &b(min(max<Index>(j + s + c, 0), b.rows - 1), 0);
    block_along<absolute, R, C>(
        a, frames, from, to,
        [&](int r, int c, T cost) {
          T& sum = out[r * tile_columns + s + c];
          sum = from ? sum + cost : cost;
        },
        ahead);
  }
}

// For large frames it pays to compute only the cells in the band, row by row, and then to skew
// them.
template <class Layout, bool absolute, class T = typename Layout::T>
[[gnu::noinline]] void fill_by_rows(const Problem<T>& p, const Strip<T>& strip, Index column,
                                    Index count, T* tile) {
  constexpr int R = Layout::R, L = Layout::L;
  const View<const T> frames = p.large_a;
  const Index stride = transposed_stride(p.b_length, L);
  alignas(64) T rows[L][R][tile_columns];
  // Against few rows, b is read from memory about as often as from the cache.
  const Ahead ahead{0, frames.rows < 16 ? ahead_by(4, p.large_b) : 0};
  const Index at_once = p.large_b.data ? dims_along_at_once : dims_at_once;
  for (Index from = 0; from < p.dims; from += at_once)
    for (int lane = 0; lane < L; ++lane) {
      const Index i = strip.row + Layout::offset(lane), j = column - Layout::offset(lane);
      Index first = 0, last = i < frames.rows ? p.b_length - 1 : -1;
      if (strip.begin < strip.free_begin)
        first = max(first, strip.first_time + Index(strip.band[lane]) - i);
      if (strip.end > strip.free_end)
        last = min(last, strip.last_time + Index(strip.band[(2 * R - 1) * L + lane]) - (i + R - 1));
      const Index begin = max<Index>(first - j, 0), end = min(count, last + 1 - j);
      if (from == 0 && (begin > 0 || end < tile_columns)) {
        PYNMF_UNROLL
        for (int s = 0; s < R * tile_columns; s += L) store(&rows[lane][0][0] + s, Vec<T>{});
      }
      if (begin >= end) continue;
      const T* a[R];
      for (int r = 0; r < R; ++r) a[r] = &frames(min(i + r, frames.rows - 1), 0);
      constexpr int C = R == 2 ? 4 : vector_registers / 8;
      const Index to = min(from + at_once, p.dims);
      if (p.large_b.data) {
        const Index s = min(begin, tile_columns - (end - begin + C - 1) / C * C);
        add_rows_along<absolute, R, C>(a, p.large_b, j + s, end - s, from, to, &rows[lane][0][s],
                                       ahead);
      } else {
        const Index vectors = (end - begin + L - 1) / L, s = min(begin, tile_columns - vectors * L);
        add_rows<absolute, R, C>(a, frames.col_stride, p.b + j + s, stride, vectors, from, to,
                                 &rows[lane][0][s]);
      }
    }
  for (int r = 0; r < R; ++r) skew<Layout>([&](int lane) { return rows[lane][r]; }, r, count, tile);
}

template <class Layout, bool absolute, class T = typename Layout::T>
void fill_from_series(const Problem<T>& p, const Strip<T>& strip, Index column, Index count,
                      T* tile) {
  if constexpr (Layout::one_pair)
    if (p.large_a.data) return fill_by_rows<Layout, absolute>(p, strip, column, count, tile);
  fill_in_place<Layout, absolute>(p, strip.row, column, count, tile);
}

// Returns false if it may have read NaN or minus infinity.
template <class Layout, class T = typename Layout::T>
bool fill_from_matrix(View<const T> costs, Index row, Index column, Index count, T* tile) {
  constexpr int R = Layout::R, L = Layout::L;
  count = (count + L - 1) / L * L;
  Vec<T> probe = {};
  for (int r = 0; r < R; ++r) {
    // Rows that leave the matrix, or are not contiguous, are copied first.
    alignas(64) T copies[L][tile_columns];
    const T* from[L];
    for (int lane = 0; lane < L; ++lane) {
      const Index i = min(row + Layout::offset(lane) + r, costs.rows - 1);
      const Index j = column - Layout::offset(lane);
      if (costs.col_stride == 1 && j >= 0 && j + count <= costs.cols) {
        from[lane] = &costs(i, j);
        continue;
      }
      T* copy = copies[lane];
      from[lane] = copy;
#pragma GCC unroll 32
      for (int s = 0; s < tile_columns; s += L) store(copy + s, Vec<T>{});
      const Index begin = max<Index>(-j, 0), end = min(count, costs.cols - j);
      if (costs.col_stride == 1 && end - begin >= L) {
        for (Index s = begin; s < end; s += L)
          store(copy + min(s, end - L), load(&costs(i, j + min(s, end - L))));
      } else {
        for (Index s = begin; s < end; ++s) copy[s] = costs(i, j + s);
      }
    }
    probe += skew<Layout>([&](int lane) { return from[lane]; }, r, count, tile);
  }
  return sum_lanes(probe) == 0;
}

// Returns false if it may have read NaN or minus infinity from a cost matrix.
template <class Layout, class T = typename Layout::T>
[[gnu::noinline]] bool fill_tile(const Problem<T>& p, const Strip<T>& strip, Index column,
                                 Index count, T* tile) {
  if constexpr (Layout::one_pair)
    if (p.costs.data) return fill_from_matrix<Layout>(p.costs, strip.row, column, count, tile);
  if (p.metric == DtwMetric::absolute)
    fill_from_series<Layout, true>(p, strip, column, count, tile);
  else
    fill_from_series<Layout, false>(p, strip, column, count, tile);
  if (p.metric == DtwMetric::euclidean)
    for (Index i = 0; i < count * Layout::R * Layout::L; ++i) tile[i] = root(tile[i]);
  return true;
}

}  // namespace pynmf::PYNMF_ISA::warp
