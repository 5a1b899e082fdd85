// Vectors at the native width. For kernel sources only.
//
// The linker merges inline functions of one name, and could hand an older processor the AVX-512
// copy. So kernels live in namespace pynmf::PYNMF_ISA and use nothing from the standard library
// that emits code: no containers, and the min and max below.
#pragma once

#include <cstdint>
#include <utility>

#include "pynmf/view.hpp"
#include "runtime/dispatch.hpp"

#define PYNMF_INLINE [[gnu::always_inline]] inline
#define PYNMF_UNROLL _Pragma("GCC unroll 16")

namespace pynmf::PYNMF_ISA {

constexpr Isa this_isa = Isa::PYNMF_ISA;

#if defined(__AVX512F__)
constexpr int vector_bytes = 64, vector_registers = 32;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32, vector_registers = 16;
#elif defined(__aarch64__)
constexpr int vector_bytes = 16, vector_registers = 32;
#else
constexpr int vector_bytes = 16, vector_registers = 16;
#endif

template <class T>
constexpr int lanes = vector_bytes / sizeof(T);

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};

template <class T, int N = lanes<T>>
using Vec = typename VectorOf<T, N>::type;

template <class T>
PYNMF_INLINE Vec<T> load(const T* from) {
  Vec<T> value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
PYNMF_INLINE void store(T* to, Vec<T> value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class T>
PYNMF_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// Stops the compiler from loading a value again for each of its uses.
template <class V>
PYNMF_INLINE V in_register(V value) {
#ifdef __x86_64__
  asm("" : "+v"(value));
#endif
  return value;
}

// For scalars and vectors alike.
template <class V>
PYNMF_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
PYNMF_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

// Whether a comparison of vectors holds in any lane.
template <class Mask>
PYNMF_INLINE bool any(Mask mask) {
  std::uint64_t words[sizeof mask / 8], all = 0;
  __builtin_memcpy(words, &mask, sizeof mask);
  PYNMF_UNROLL for (const std::uint64_t word : words) all |= word;
  return all;
}

// Combines the lanes of a vector, by halves.
template <class V, class Combine>
PYNMF_INLINE auto fold(V value, Combine combine) {
  using T = std::decay_t<decltype(value[0])>;
  if constexpr (sizeof(V) == 2 * sizeof(T)) {
    return T(combine(T(value[0]), T(value[1])));
  } else {
    Vec<T, sizeof(V) / sizeof(T) / 2> halves[2];
    __builtin_memcpy(halves, &value, sizeof value);
    return fold(combine(halves[0], halves[1]), combine);
  }
}

template <class V>
PYNMF_INLINE auto sum_lanes(V value) {
  return fold(value, [](auto x, auto y) { return x + y; });
}

// Transposes N vectors of N lanes, by swapping the off-diagonal blocks of each size.
template <class V, int N, int size = N / 2>
PYNMF_INLINE void transpose(V (&v)[N]) {
  [&]<int... lane>(std::integer_sequence<int, lane...>) __attribute__((always_inline)) {
    PYNMF_UNROLL for (int i = 0; i < N; ++i) {
      if (i & size) continue;
      const V x = v[i], y = v[i + size];
      v[i] = __builtin_shufflevector(x, y, (lane & size ? lane - size + N : lane)...);
      v[i + size] = __builtin_shufflevector(x, y, (lane & size ? lane + N : lane + size)...);
    }
  }(std::make_integer_sequence<int, N>());
  if constexpr (size > 1) transpose<V, N, size / 2>(v);
}

}  // namespace pynmf::PYNMF_ISA
