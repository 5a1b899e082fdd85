// Kernels for the lower bounds of a nearest-neighbour search.
//
// A path visits every frame of the candidate b, and matches it with a frame of the query that lies
// in the band. So it pays at least the cost from that frame of b to the box around those frames of
// the query: the Keogh bound.
#pragma once

#include "dtw/strip.hpp"

namespace pynmf::warping {

// The box for each frame of b, as [frame][dim].
template <class T>
struct Envelope {
  const T* lower;
  const T* upper;
};

template <class T>
struct BoundKernels {
  // A bound on the whole cost, for the `size` contiguous values of one candidate.
  T (*total)(const T* b, Index size, Envelope<T>, DtwMetric);
  // For candidates packed in lanes, vector j of `tails` gets the bound for the frames after j.
  void (*tails)(const Problem<T>&, const T* lengths, Envelope<T>, T* tails);
  // Of `count` vectors, `direction` (1 or -1) apart: how many in a row have values + tails above
  // the limit in every lane.
  Index (*count_dead)(const T* values, const T* tails, Index count, Index direction, T limit);

  template <Isa>
  static const BoundKernels& compiled();
};

}  // namespace pynmf::warping
