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
  [[gnu::always_inline]] Index memory() const { return 4 * (length + tile_candidates); }
};

template <class T>
struct WindowKernels {
  // The coarse bounds of `count` windows from `first`, which are no more than a window is long.
  // It may write up to tile_candidates more.
  void (*coarse)(const Windows<T>&, Index first, Index count, const Index* edges, Index segments,
                 const MeanBox<double>*, double* memory, double* bounds);
  // Writes one window as [frame][dim], with mean 0 and variance 1 in each dimension.
  void (*standardise)(const Windows<T>&, Index start, double* memory, T* out);

  template <Isa>
  static const WindowKernels& compiled();
};

}  // namespace pynmf::warping
