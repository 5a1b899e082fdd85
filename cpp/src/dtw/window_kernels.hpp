// Kernels for the windows of a long series.
//
// The m windows that hold one frame, the anchor, are handled together. Their sums run outwards from
// it, over differences from its value. So a window's mean and variance depend only on its own
// values: neither an offset nor a spike elsewhere can harm them, and those of a constant window are
// exact.
#pragma once

#include "dtw/bounds.hpp"

namespace pynmf::warping {

template <class T>
struct Windows {
  View<const T> series;
  Index length;
  // A power of two, by which values are multiplied so that their squares stay in range.
  double unit;
  bool normalize;

  // How many doubles of memory the kernels need.
  [[gnu::always_inline]] Index memory() const { return 12 * (length + tile_candidates); }
};

// A segment of the pattern, in one dimension.
struct Segment {
  Index end;
  double share;  // One over its length.
  MeanBox<double> box;
};

// What bounds the cost of a window in one dimension.
struct Outline {
  Index dim, radius;
  const Segment *segments, *segments_end;
  const Peak *peaks, *peaks_end;
};

template <class T>
struct WindowKernels {
  // Adds to the bounds of `count` windows from `first`, which are no more than a window is long:
  // the coarse bound, and then peaks while it is within the limit. It may write to tile_candidates
  // more.
  void (*add_bounds)(const Windows<T>&, Index first, Index count, const Outline&, double limit,
                     double* memory, double* bounds);
  // Writes one window as [frame][dim], with mean 0 and variance 1 in each dimension.
  void (*standardise)(const Windows<T>&, Index start, double* memory, T* out);

  template <Isa>
  static const WindowKernels& compiled();
};

}  // namespace pynmf::warping
