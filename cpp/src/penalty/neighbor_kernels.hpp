// Finds the few pairs of rows that are near enough to matter.
#pragma once

#include "linalg/tiles.hpp"

namespace pynmf {

// Squared norms of rows, and the squared distances beyond which they want no neighbour.
template <class T>
struct Reach {
  const T *norms, *limits;
};

template <class T>
struct NeighborKernels {
  // Turns a tile of dot products into squared distances. Lists the places in it of those within
  // the limit of their row or their column, and returns how many there are.
  Index (*select)(T* tile, Index rows, Reach<T> of_rows, Reach<T> of_columns, int* places);

  template <Isa>
  static const NeighborKernels& compiled();
};

}  // namespace pynmf
