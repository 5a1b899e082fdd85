// Fills a tile with a strip's local costs, ahead of the recurrence. For kernel sources only.
//
// Vector s * R + r of a tile is what register r meets at column `column + s`.
#pragma once

#include "dtw/layout.hpp"

namespace pynmf::PYNMF_ISA::warp {

// How many columns are filled at once. A multiple of every vector length.
constexpr int tile_columns = 64;

// From differences, because |a|^2 + |b|^2 - 2ab cancels on frames that are nearly equal.
template <class Layout, bool absolute, class T = typename Layout::T>
[[gnu::noinline]] void sum_differences(const Problem<T>& p, Index row, Index column, Index count,
                                       T* tile) {
  using V = Vec<T>;
  using Bits = Vec<MoveWord<T>>;
  constexpr int R = Layout::R, L = Layout::L;
  constexpr int S = R < vector_registers / 2 ? vector_registers / 2 / R : 1;  // Columns at once.
  constexpr Index block = 32;  // Dimensions whose a and b stay in the first-level cache.
  const Index stride = Layout::dim_stride(p);
  for (Index from = 0; from < p.dims; from += block) {
    const Index to = min(from + block, p.dims);
    for (Index s = 0; s < count; s += S) {
      T* out = tile + s * R * L;
      const T* b[S];
      V sum[S * R];
#pragma GCC unroll 16
      for (int c = 0; c < S; ++c) b[c] = Layout::columns(p, column + s + c);
#pragma GCC unroll 16
      for (int v = 0; v < S * R; ++v) sum[v] = from ? load(out + v * L) : V{};
      const T* a = p.a + row * p.dims + from * Layout::height;
      Index k = from;
      do {
#pragma GCC unroll 16
        for (int v = 0; v < S * R; ++v) {
          const V difference = Layout::rows(a, v % R) - load(b[v / R] + k * stride);
          if constexpr (absolute)
            sum[v] += V(Bits(difference) & (~MoveWord<T>(0) >> 1));
          else
            sum[v] += difference * difference;
        }
        a += Layout::height;
      } while (++k < to);
#pragma GCC unroll 16
      for (int v = 0; v < S * R; ++v) store(out + v * L, sum[v]);
    }
  }
}

template <class Layout, class T = typename Layout::T>
void fill_from_series(const Problem<T>& p, Index row, Index column, Index count, T* tile) {
  if (p.metric == DtwMetric::absolute)
    return sum_differences<Layout, true>(p, row, column, count, tile);
  sum_differences<Layout, false>(p, row, column, count, tile);
  if (p.metric != DtwMetric::euclidean) return;
  for (Index i = 0; i < count * Layout::R * Layout::L; ++i) tile[i] = root(tile[i]);
}

// Transposes L vectors, by swapping the off-diagonal blocks of each size.
template <int size, class V, std::size_t... lane>
PYNMF_INLINE void transpose(V* v, std::index_sequence<lane...> all) {
  constexpr int L = sizeof...(lane);
#pragma GCC unroll 16
  for (int i = 0; i < L; ++i) {
    if (i & size) continue;
    const V x = v[i], y = v[i + size];
    v[i] = __builtin_shufflevector(x, y, (lane & size ? lane - size + L : lane)...);
    v[i + size] = __builtin_shufflevector(x, y, (lane & size ? lane + L : lane + size)...);
  }
  if constexpr (size > 1) transpose<size / 2>(v, all);
}

// Returns false if it read NaN or minus infinity.
template <class Layout, class T = typename Layout::T>
[[gnu::noinline]] bool fill_from_matrix(View<const T> costs, Index row, Index column, Index count,
                                        T* tile) {
  using V = Vec<T>;
  constexpr int R = Layout::R, L = Layout::L;
  count = (count + L - 1) / L * L;
  V probe = {};  // The sum of min(cost, 0) * 0.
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
      for (int s = 0; s < tile_columns; s += L) store(copy + s, V{});
      const Index begin = max<Index>(-j, 0), end = min(count, costs.cols - j);
      if (costs.col_stride == 1 && end - begin >= L) {
        for (Index s = begin; s < end - L; s += L) store(copy + s, load(&costs(i, j + s)));
        store(copy + end - L, load(&costs(i, j + end - L)));
      } else {
        for (Index s = begin; s < end; ++s) copy[s] = costs(i, j + s);
      }
    }
    for (Index s = 0; s < count; s += L) {
      V block[L], sum = {};
#pragma GCC unroll 16
      for (int lane = 0; lane < L; ++lane) {
        block[lane] = load(from[lane] + s);
        sum += block[lane];
      }
      probe += min(V{}, sum) * 0;
      transpose<L / 2>(block, std::make_index_sequence<L>());
#pragma GCC unroll 16
      for (int c = 0; c < L; ++c) store(tile + ((s + c) * R + r) * L, block[c]);
    }
  }
  bool clean = true;
  for (int lane = 0; lane < L; ++lane) clean &= probe[lane] == 0;
  return clean;
}

}  // namespace pynmf::PYNMF_ISA::warp
