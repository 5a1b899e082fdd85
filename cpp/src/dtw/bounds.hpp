// Kernels for the lower bounds of a nearest-neighbour search.
//
// A path visits every frame of the candidate b, and matches it with a frame of the query that lies
// in the band. So it pays at least the cost from that frame of b to the box around those frames of
// the query: the Keogh bound. Two more bounds derive from it.
//   - The cost to a box is convex, so a segment of b pays at least its length times the cost from
//     its mean to its mean box. That coarse bound is cheap, and is found for a candidate a lane.
//   - Once b is moved into the boxes, each frame of the query still pays the cost to the box around
//     the moved frames that it can meet. That adds to the Keogh bound (LB_Improved, here the second
//     pass).
#pragma once

#include "dtw/strip.hpp"

namespace pynmf::warping {

// The box for each frame of b, as [frame][dim].
template <class T>
struct Envelope {
  const T* lower;
  const T* upper;
  [[gnu::always_inline]] Envelope from(Index i) const { return {lower + i, upper + i}; }
};

// The mean box of a segment in one dimension, and the weight of a mean's excess over it.
template <class T>
struct MeanBox {
  T lower, upper, weight;
};

// A frame of the query that stands `height` above the lower side of every box that holds it; or,
// with the sign -1, below the upper side. If the frames of b that it can meet all fall short of it
// by e, it pays t * (2e - t) with t = min(e, height), on top of the Keogh bound. That needs no
// moved copy of b (as in LB_Webb).
struct Peak {
  Index row;
  double sign, level, height, weight;  // The level is the sign times the value.
};

// The means of this many candidates lie together, as [segment][dim][candidate].
constexpr Index tile_candidates = 32;

template <class T>
struct BoundKernels {
  // The coarse bounds of a tile of candidates, which have `size` means each. NaN adds nothing.
  void (*coarse)(const T* means, const MeanBox<T>*, Index size, DtwMetric, T* bounds);
  // A bound on the whole cost, for the `size` contiguous values of one candidate.
  T (*total)(const T* b, Index size, Envelope<T>, DtwMetric);
  // The boxes of the second pass, for a query of `rows` frames, a contiguous b and the band
  // -below <= j - i <= above. They lie in 2 * ((rows + below + above) * dims + lanes) values of
  // memory.
  Envelope<T> (*second_boxes)(Index rows, View<const T> b, Envelope<T>, Index below, Index above,
                              T* memory);
  // For candidates packed in lanes, vector j of `tails` gets the bound for the frames after j.
  void (*tails)(const Problem<T>&, const T* lengths, Envelope<T>, T* tails);
  // Of `count` vectors, `direction` (1 or -1) apart: how many in a row have values + tails above
  // the limits in every lane.
  Index (*count_dead)(const T* values, const T* tails, Index count, Index direction,
                      const T* limits);

  template <Isa>
  static const BoundKernels& compiled();
};

}  // namespace pynmf::warping
