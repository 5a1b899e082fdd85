// Where frames lie in the strip kernel's lanes and in memory. For kernel sources only.
//
// Register r of a strip meets column s = time - row - r of b, less the offset of each lane's row.
// b is packed so that those columns are one vector.
#pragma once

#include "dtw/vectors.hpp"

namespace pynmf::PYNMF_ISA::warp {

// Copies value (i, k) of a series to to[place(i) + k * stride].
template <class T, class Place>
PYNMF_INLINE void scatter(View<const T> series, T* to, Index stride, Place place) {
  constexpr Index rows_at_once = 128;  // They stay in the cache from one dimension to the next.
  for (Index top = 0; top < series.rows; top += rows_at_once)
    for (Index k = 0; k < series.cols; ++k) {
      const Index bottom = min(top + rows_at_once, series.rows);
#pragma GCC unroll 4
      for (Index i = top; i < bottom; ++i) to[place(std::size_t(i)) + k * stride] = series(i, k);
    }
}

template <class Layout, class T>
void pack_a(View<const T> a, T* packed) {
  constexpr std::size_t height = Layout::height;
  const Index strip = height * a.cols;
  if (a.rows % height) {
    T* last = packed + a.rows / height * strip;
    for (Index k = 0; k < a.cols; ++k) __builtin_memset(last + k * height, 0, height * sizeof(T));
  }
  scatter(a, packed, height,
          [=](std::size_t i) { return i / height * strip + Layout::slot(i % height); });
}

// Copies a series as [dim][time].
template <class T>
void transpose_series(View<const T> series, T* to, Index stride) {
  constexpr int L = lanes<T>;
  if (series.col_stride != 1 || series.rows < L || series.cols < L)
    return scatter(series, to, stride, [](std::size_t j) { return j; });
  constexpr Index rows_at_once = 4 * L;
  for (Index top = 0; top < series.rows; top += rows_at_once)
    for (Index dim = 0; dim < series.cols; dim += L)
      for (Index row = top; row < min(top + rows_at_once, series.rows); row += L) {
        const Index j = min(row, series.rows - L),
                    k = min(dim, series.cols - L);  // The last ones overlap.
        transpose_block<T>([&](int i) { return &series(j + i, k); },
                           [&](int i) { return to + (k + i) * stride + j; });
      }
}

// Large frames of b, as [dim][j].
template <class T>
void pack_transposed(View<const T> b, T* packed) {
  constexpr int L = lanes<T>;
  const Index stride = transposed_stride(b.rows, L);
  for (Index k = 0; k < b.cols; ++k)
    for (Index j = b.rows / L * L; j < stride; j += L) store(packed + k * stride + j, Vec<T>{});
  transpose_series(b, packed, stride);
}

// The lanes hold rows of one pair. a is [strip][dim][register][lane], b is [dim][j % R][j / R].
template <class Number, int Registers>
struct RowLanes {
  using T = Number;
  static constexpr int R = Registers, L = lanes<T>, height = R * L;
  static constexpr bool one_pair = true;

  static constexpr int offset(int lane) { return (L - 1 - lane) * R; }
  static constexpr std::size_t slot(std::size_t row) { return row % R * L + L - 1 - row / R; }
  static constexpr Index phase_size(Index length) { return (length + R - 1) / R; }

  static void pack_b(View<const T> b, int, T* packed) {
    const Index phase = phase_size(b.rows);
    for (Index k = 0; k < b.cols; ++k)
      for (int r = 0; r < R; ++r) packed[(k * R + r + 1) * phase - 1] = 0;
    scatter(b, packed, R * phase, [=](std::size_t j) { return j % R * phase + j / R; });
  }

  PYNMF_INLINE static Vec<T> rows(const T* a, int r) { return load(a + r * L); }
  PYNMF_INLINE static Index dim_stride(const Problem<T>& p) { return R * phase_size(p.b_length); }
  PYNMF_INLINE static const T* columns(const Problem<T>& p, Index s) {
    const std::size_t j = s + 4 * R;  // Never negative.
    return p.b + j % R * phase_size(p.b_length) + (Index(j / R) - 4 - (L - 1));
  }

  // Swaps the strip's last row with the edge, and returns the rows above register 0.
  PYNMF_INLINE static Vec<T> exchange(Vec<T> last, T* edge, Index step) {
    const Vec<T> above = splat(edge[step]);
    edge[step] = last[0];
    return window_of<1>(last, above);
  }
};

// The lanes hold different pairs. a is [strip][dim][register], b is [j][dim][lane].
template <class Number, int Registers>
struct PairLanes {
  using T = Number;
  static constexpr int R = Registers, L = lanes<T>, height = R;
  static constexpr bool one_pair = false;

  static constexpr int offset(int) { return 0; }
  static constexpr std::size_t slot(std::size_t row) { return row; }

  static void pack_b(View<const T> b, int lane, T* packed) {
    scatter(b, packed + lane, L, [=](std::size_t j) { return j * b.cols * L; });
  }

  PYNMF_INLINE static Vec<T> rows(const T* a, int r) { return splat(a[r]); }
  PYNMF_INLINE static Index dim_stride(const Problem<T>&) { return L; }
  PYNMF_INLINE static const T* columns(const Problem<T>& p, Index s) {
    return p.b + min(max<Index>(s, 0), p.b_length - 1) * p.dims * L;
  }

  PYNMF_INLINE static Vec<T> exchange(Vec<T> last, T* edge, Index step) {
    const Vec<T> above = load(edge + step * L);
    store(edge + step * L, last);
    return above;
  }
};

}  // namespace pynmf::PYNMF_ISA::warp
