// Local costs as vector sums along frames, which are contiguous and fill a vector at least. For
// kernel sources only.
#pragma once

#include "dtw/vectors.hpp"

namespace pynmf::PYNMF_ISA::warp {

// How far the next block's frames lie beyond those of a and b. Fetching them early keeps memory
// busy while these come from the cache.
struct Ahead {
  Index a = 0, b = 0;
};

// The distance of `frames` frames, or 0 where it does not pay: in a series that stays in cache, or
// whose frames are short.
template <class T>
PYNMF_INLINE Index ahead_by(Index frames, View<const T> series) {
  const Index bytes = series.cols * Index(sizeof(T));
  return bytes >= 2048 && series.rows * bytes >= 6 << 20 ? frames * series.row_stride : 0;
}

// Adds dimensions `from` to `to` of the cost between frames a[r] and b[c] to the lanes of
// sums[r * C + c].
template <bool absolute, int R, int C, class T>
PYNMF_INLINE void add_along(const T* const* a, const T* const* b, Index from, Index to,
                            Vec<T>* sums, Ahead ahead = {}) {
  constexpr int L = lanes<T>;
  const auto add = [&](Index k, auto kept) {
    Vec<T> x[R];
    PYNMF_UNROLL
    for (int r = 0; r < R; ++r) x[r] = in_register(kept(load(a[r] + k)));
    PYNMF_UNROLL
    for (int c = 0; c < C; ++c) {
      const Vec<T> y = in_register(kept(load(b[c] + k)));
      PYNMF_UNROLL
      for (int r = 0; r < R; ++r)
        sums[r * C + c] = add_difference<T>(sums[r * C + c], x[r] - y, absolute);
    }
  };
  Index k = from;
  if (ahead.a | ahead.b)
    for (; k + L <= to; k += L) {
      PYNMF_UNROLL
      for (int r = 0; r < R; ++r) __builtin_prefetch(a[r] + k + ahead.a, 0, 2);
      PYNMF_UNROLL
      for (int c = 0; c < C; ++c) __builtin_prefetch(b[c] + k + ahead.b, 0, 2);
      add(k, [](Vec<T> values) { return values; });
    }
  for (; k + L <= to; k += L) add(k, [](Vec<T> values) { return values; });
  if (k == to) return;
  const auto fresh = lane_numbers<T>() >= T(k + L - to);  // The last vector overlaps another.
  add(to - L, [&](Vec<T> values) { return fresh ? values : Vec<T>{}; });
}

// Leaves in lane i of v[0] the sum of the lanes of v[i], for i < N.
template <int N, int size, class V, std::size_t... lane>
PYNMF_INLINE void sum_each(V* v, std::index_sequence<lane...> all) {
  constexpr int L = sizeof...(lane), count = size < N ? size : N;
  PYNMF_UNROLL
  for (int i = 0; i < count; ++i) {
    const V x = v[i], y = v[i + size < N ? i + size : i];
    v[i] = __builtin_shufflevector(x, y, (lane & size ? lane + L : lane)...) +
           __builtin_shufflevector(x, y, (lane & size ? lane - size + L : lane + size)...);
  }
  if constexpr (size > 1) sum_each<N, size / 2>(v, all);
}

// Calls take(r, c, cost) with those dimensions' part of the cost between a[r] and b[c].
template <bool absolute, int R, int C, class T, class Take>
PYNMF_INLINE void block_along(const T* const* a, const T* const* b, Index from, Index to, Take take,
                              Ahead ahead = {}) {
  constexpr int L = lanes<T>, N = R * C < L ? R * C : L;
  Vec<T> sums[R * C];
  PYNMF_UNROLL
  for (auto& sum : sums) sum = Vec<T>{};
  add_along<absolute, R, C>(a, b, from, to, sums, ahead);
  alignas(64) T costs[R * C + L];
  PYNMF_UNROLL
  for (int v = 0; v < R * C; v += N) {
    sum_each<N, L / 2>(sums + v, std::make_index_sequence<L>());
    store(costs + v, sums[v]);
  }
  asm("" : "+m"(costs));  // Loads are cheaper than taking the lanes apart.
  PYNMF_UNROLL
  for (int v = 0; v < R * C; ++v) take(v / C, v % C, costs[v]);
}

}  // namespace pynmf::PYNMF_ISA::warp
