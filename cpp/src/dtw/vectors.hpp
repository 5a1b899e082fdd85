// Vector operations that the DTW kernels share. For kernel sources only.
#pragma once

#include <utility>
#ifdef __FMA__
#include <immintrin.h>
#endif

#include "dtw/strip.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA::warp {

using namespace warping;

PYNMF_INLINE float root(float value) { return __builtin_sqrtf(value); }
PYNMF_INLINE double root(double value) { return __builtin_sqrt(value); }

template <class T>
PYNMF_INLINE Vec<T> roots(Vec<T> value) {
  for (int lane = 0; lane < lanes<T>; ++lane) value[lane] = root(T(value[lane]));
  return value;
}

// sum + x * x, with one rounding if the processor can. Left to itself a compiler may fuse it in one
// kernel and not in another, and all routes must give the same bits.
template <class V>
PYNMF_INLINE V add_square(V sum, V x) {
#if defined(__FMA__) || defined(__aarch64__)
  if constexpr (std::is_same_v<V, double>) return __builtin_fma(x, x, sum);
  if constexpr (std::is_same_v<V, float>) return __builtin_fmaf(x, x, sum);
#endif
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm512_fmadd_pd(x, x, sum);
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_fmadd_ps(x, x, sum);
#elif defined(__FMA__)
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm256_fmadd_pd(x, x, sum);
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_fmadd_ps(x, x, sum);
#endif
  return sum + x * x;
}

// Adds one dimension's part of a local cost.
template <class T>
PYNMF_INLINE Vec<T> add_difference(Vec<T> sum, Vec<T> difference, bool absolute) {
  if (absolute) return sum + Vec<T>(Vec<MoveWord<T>>(difference) & (~MoveWord<T>(0) >> 1));
  return add_square(sum, difference);
}

template <class T>
PYNMF_INLINE Vec<T> lane_numbers() {
  return []<std::size_t... lane>(std::index_sequence<lane...>) {
    return Vec<T>{T(lane)...};
  }(std::make_index_sequence<lanes<T>>());
}

// Ones that the compiler cannot see. On AMD processors additions share their units with minima,
// which leaves the multipliers idle; x + ones * y has the same bits as x + y, and runs there.
template <class T>
PYNMF_INLINE Vec<T> hidden_ones() {
  Vec<T> ones = splat<T>(1);
#ifdef __FMA__
  asm("" : "+v"(ones));
#endif
  return ones;
}

// Sets the two bits of a cell, from bit `place` up. `bent` is its total by way of the better of
// `above` and `beside`, and `straight` by way of the diagonal.
template <class V, class Moves>
PYNMF_INLINE void record_move(Moves& moves, int place, V straight, V bent, V above, V beside) {
  moves = bent < straight ? moves | (Moves{} + not_diagonal) << place : moves;
  moves = beside < above ? moves | (Moves{} + not_above) << place : moves;
}

// The vector that begins at lane `first` of low, and goes on into high.
template <int first, class V>
PYNMF_INLINE V window_of(V low, V high) {
  constexpr int L = sizeof(V) / sizeof(low[0]);
#ifdef __AVX512F__  // GCC would choose a permutation, which takes a cycle longer.
  if constexpr (L == 8)
    return V(_mm512_maskz_alignr_epi64(0xff, __m512i(high), __m512i(low), first));
  if constexpr (L == 16)
    return V(_mm512_maskz_alignr_epi32(0xffff, __m512i(high), __m512i(low), first));
#endif
  return [&]<std::size_t... lane>(std::index_sequence<lane...>) {
    return __builtin_shufflevector(low, high, (lane + first)...);
  }(std::make_index_sequence<L>());
}

// Reads a vector from each of the L places from(i), and writes their transpose to the places to(i).
// Returns the sum of the vectors.
template <class T, class From, class To>
PYNMF_INLINE Vec<T> transpose_block(From from, To to) {
  constexpr int L = lanes<T>;
  Vec<T> block[L], sum = {};
  PYNMF_UNROLL
  for (int i = 0; i < L; ++i) sum += block[i] = load<T>(from(i));
  transpose(block);
  PYNMF_UNROLL
  for (int i = 0; i < L; ++i) store(to(i), block[i]);
  return sum;
}

}  // namespace pynmf::PYNMF_ISA::warp
