// A BasisStep on one tile of the basis.
#pragma once

#include "linalg/tiles.hpp"

namespace pynmf {

template <class T>
struct TileStep {
  View<const T> mix, resolvent;
  const T *rescale, *pull, *offset;
  Index rank, frozen;
  int sweeps, splits;
  T momentum, sigma, delta;
};

template <class T>
struct TileSet {
  T* target;          // left X, which a rule may overwrite.
  const T* accepted;  // H before the step.
  T* candidate;       // H after it.
  T* plain;           // What descend last gave, before extrapolation.
  T* work;            // Two tiles.
};

template <class T>
struct BasisKernels {
  using Rule = void (*)(const TileStep<T>&, const TileSet<T>&);
  Rule keep, assign, lift, descend, multiply;

  // The largest of `size` contiguous values, or NaN if one is negative, infinite or NaN.
  // It adds to the count of nonzeros. `size` is under 2^32.
  T (*maximum)(const T* values, Index size, Index& nonzeros);

  template <Isa>
  static const BasisKernels& compiled();
};

}  // namespace pynmf
