// Products of a sparse matrix and a dense one. Here vectors lie along the components.
#pragma once

#include "linalg/tiles.hpp"

namespace pynmf {

// Line j holds entries starts[j] to starts[j + 1]. `places` may be read `lookahead` past its end.
template <class T>
struct Lines {
  const Index* starts;
  const std::int32_t* places;
  const T* values;
  Index count;
};

constexpr Index lookahead = 16;

// The length to which the rows of the dense matrices are padded.
template <class T>
[[gnu::always_inline]] constexpr Index padded_rank(Index rank) {
  return rank == 1 ? 1 : ceil_div(rank, 64 / sizeof(T)) * (64 / sizeof(T));
}

// `table` has a row for each place, and `own` a row for each line. Both are cache-line aligned.
template <class T>
struct SparseKernels {
  // own[j] = sum of value * table[place], over the entries of line j.
  void (*gather)(Lines<T> lines, const T* table, T* own, Index rank);
  // table[place] += value * own[j], for each entry of each line j.
  void (*scatter)(Lines<T> lines, const T* own, T* table, Index rank);

  template <Isa>
  static const SparseKernels& compiled();
};

}  // namespace pynmf
