// What the kernels of lower bounds share. For kernel sources only.
#pragma once

#include "dtw/bounds.hpp"
#include "dtw/vectors.hpp"

namespace pynmf::PYNMF_ISA::warp {

// How far each value lies outside a box. It is 0 for NaN.
template <class T>
PYNMF_INLINE Vec<T> gap_to(const MeanBox<T>& box, Vec<T> values) {
  return max(max(values - box.upper, box.lower - values), Vec<T>{});
}

// Given frames in `lower`, makes entry i of `lower` and `upper` the box around frames i to
// i + width - 1, for `count` entries. Both need a vector to spare after the frames.
template <class T>
PYNMF_INLINE void slide_box(T* lower, T* upper, Index count, Index width, Index dims) {
  constexpr int L = lanes<T>;
  const Index size = (count + width - 1) * dims;
  store(lower + size, Vec<T>{});
  __builtin_memcpy(upper, lower, (size + L) * sizeof(T));
  // Each round halves the number of entries that a box is spread over.
  while (width > 1) {
    const Index shift = width / 2;
    width -= shift;
    for (Index i = 0; i < (count + width - 1) * dims; i += L) {
      store(lower + i, min(load(lower + i), load(lower + i + shift * dims)));
      store(upper + i, max(load(upper + i), load(upper + i + shift * dims)));
    }
  }
}

}  // namespace pynmf::PYNMF_ISA::warp
