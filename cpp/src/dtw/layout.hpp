// Where frames lie in the kernel's lanes and in memory. For kernel sources only.
//
// Register r of a strip meets column s = time - row - r of b, less the offset of each lane's row.
// b is packed so that those columns are one vector.
#pragma once

#include <utility>

#include "dtw/strip.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA::warp {

using namespace warping;

PYNMF_INLINE float root(float value) { return __builtin_sqrtf(value); }
PYNMF_INLINE double root(double value) { return __builtin_sqrt(value); }

// Combines the N lanes of a vector, by halves.
template <class T, int N, class Combine>
PYNMF_INLINE T fold(Vec<T, N> value, Combine combine) {
  if constexpr (N == 2) {
    return combine(T(value[0]), T(value[1]));
  } else {
    Vec<T, N / 2> halves[2];
    __builtin_memcpy(halves, &value, sizeof value);
    return fold<T, N / 2>(combine(halves[0], halves[1]), combine);
  }
}

// Copies value (i, k) of a series to to[place(i) + k * stride]. Returns whether all are finite.
template <class T, class Place>
PYNMF_INLINE bool scatter(View<const T> series, T* to, Index stride, Place place) {
  MoveWord<T> largest = 0;
  const auto copy = [&](Index i, Index k) {
    const T value = series(i, k);
    to[place(std::size_t(i)) + k * stride] = value;
    largest = max<MoveWord<T>>(largest, __builtin_bit_cast(MoveWord<T>, value) << 1);
  };
  constexpr Index block = 64 / sizeof(T);  // A cache line of each frame at a time.
  if (series.cols == 1) {
    for (Index i = 0; i < series.rows; ++i) copy(i, 0);
  } else {
    for (Index top = 0; top < series.rows; top += 128)
      for (Index from = 0; from < series.cols; from += block)
        for (Index i = top; i < min(top + 128, series.rows); ++i)
          for (Index k = from; k < min(from + block, series.cols); ++k) copy(i, k);
  }
  return largest < __builtin_bit_cast(MoveWord<T>, T(__builtin_inf())) << 1;
}

template <class Layout, class T>
bool pack_a(View<const T> a, T* packed) {
  constexpr std::size_t height = Layout::height;
  const Index strip = height * a.cols;
  if (a.rows % height) {
    T* last = packed + a.rows / height * strip;
    for (Index k = 0; k < a.cols; ++k) __builtin_memset(last + k * height, 0, height * sizeof(T));
  }
  return scatter(a, packed, height,
                 [=](std::size_t i) { return i / height * strip + Layout::slot(i % height); });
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

  static bool pack_b(View<const T> b, int, T* packed) {
    const Index phase = phase_size(b.rows);
    for (Index k = 0; k < b.cols; ++k)
      for (int r = 0; r < R; ++r) packed[(k * R + r + 1) * phase - 1] = 0;
    return scatter(b, packed, R * phase, [=](std::size_t j) { return j % R * phase + j / R; });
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
    return shift(last, above, std::make_index_sequence<L>());
  }

 private:
  template <std::size_t... lane>
  PYNMF_INLINE static Vec<T> shift(Vec<T> low, Vec<T> high, std::index_sequence<lane...>) {
    return __builtin_shufflevector(low, high, (lane + 1)...);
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

  static bool pack_b(View<const T> b, int lane, T* packed) {
    return scatter(b, packed + lane, L, [=](std::size_t j) { return j * b.cols * L; });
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
