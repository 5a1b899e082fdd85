// Logarithms, powers and roots of whole vectors. For kernel sources only.
#pragma once

#include "runtime/simd.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace pynmf::PYNMF_ISA {

template <class T>
struct Format {
  static constexpr bool single = sizeof(T) == 4;
  using Bits = std::conditional_t<single, std::uint32_t, std::uint64_t>;
  static constexpr int mantissa = single ? 23 : 52;
  static constexpr Bits bias = single ? 127 : 1023;
  // Adding this rounds a small number to an integer, which then stands in the lowest bits.
  static constexpr T rounder = T(Bits(3) << (mantissa - 1));
  static constexpr T ln2 = T(0.693147180559945309417);
};

// 1 / x for a normal x, to at least `Bits` bits. A division can take as long as ten products.
template <class T, int Bits = Format<T>::mantissa>
PYNMF_INLINE Vec<T> reciprocal(Vec<T> x) {
  Vec<T> guess;
#if defined(__AVX512F__)
  constexpr int known = 14;
  if constexpr (Format<T>::single)
    guess = _mm512_maskz_rcp14_ps(0xFFFF, x);
  else
    guess = _mm512_maskz_rcp14_pd(0xFF, x);
#elif defined(__AVX2__)
  constexpr int known = Format<T>::single ? 12 : Bits;
  if constexpr (Format<T>::single)
    guess = _mm256_rcp_ps(x);
  else
    guess = 1 / x;
#else
  constexpr int known = Bits;
  guess = 1 / x;
#endif
  PYNMF_UNROLL for (int bits = known; bits < Bits; bits *= 2) guess += guess * (1 - x * guess);
  return guess;
}

// For scalars and vectors alike.
template <class V>
PYNMF_INLINE V root(V x) {
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_sqrtf(x);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_sqrt(x);
  } else {
    PYNMF_UNROLL for (unsigned lane = 0; lane < sizeof x / sizeof x[0]; ++lane) {
      x[lane] = root(x[lane]);
    }
    return x;
  }
}

template <class V>
PYNMF_INLINE auto is_finite(V x) {
  return x * 0 == 0;
}

// max(x, floor) for a positive floor. Compilers make one instruction of it only for integers.
template <class T>
PYNMF_INLINE Vec<T> at_least(Vec<T> x, T floor) {
  using Signed = Vec<std::make_signed_t<typename Format<T>::Bits>>;
  if constexpr (vector_bytes == 64 || (vector_bytes == 32 && Format<T>::single))
    return Vec<T>(max(Signed(x), Signed(splat(floor))));
  return max(x, splat(floor));
}

// To a few roundings, also near 1. Zero gives a large, finite, negative number.
template <class T>
PYNMF_INLINE Vec<T> logarithm(Vec<T> x) {
  using F = Format<T>;
  using Bits = Vec<typename F::Bits>;
  // x = 2^e m with m between the roots of 1/2 and 2, and log m = 2 atanh((m - 1) / (m + 1)).
  const Bits one = Bits(splat(T(1))), lowest = Bits(splat(T(0.70710678118654752)));
  const Bits biased = (Bits(x) + (one - lowest)) >> F::mantissa;
  const Vec<T> m = Vec<T>(Bits(x) - (biased << F::mantissa) + one);
  const Vec<T> e = Vec<T>(biased + Bits(splat(F::rounder))) - (F::rounder + F::bias);
  const Vec<T> s = (m - 1) * reciprocal<T>(m + 1), square = s * s;
  constexpr int degree = F::single ? 9 : 21;
  Vec<T> series = splat(T(2.0 / degree));
  PYNMF_UNROLL for (int n = degree - 2; n > 0; n -= 2) series = series * square + T(2.0 / n);
  return e * F::ln2 + s * series;
}

// Saturates at normal numbers.
template <class T>
PYNMF_INLINE Vec<T> exponential(Vec<T> x) {
  using F = Format<T>;
  using Bits = Vec<typename F::Bits>;
  constexpr T limit = F::single ? 80 : 690;
  x = min(max(x, splat(-limit)), splat(limit));
  const Vec<T> rounded = x * (1 / F::ln2) + F::rounder, rest = x - (rounded - F::rounder) * F::ln2;
  double term = 1;  // 1 / n!
  constexpr int degree = F::single ? 7 : 13;
  PYNMF_UNROLL for (int n = 2; n <= degree; ++n) term /= n;
  Vec<T> series = splat(T(term));
  PYNMF_UNROLL for (int n = degree; n > 0; --n) series = series * rest + T(term *= n);
  return Vec<T>(Bits(series) + (Bits(rounded) << F::mantissa));
}

}  // namespace pynmf::PYNMF_ISA
