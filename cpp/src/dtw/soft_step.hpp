// One anti-diagonal of the soft warping recurrence.
#pragma once

#include "pynmf/view.hpp"
#include "runtime/dispatch.hpp"

namespace pynmf {

// Each array has `count` items, and room for `soft_padding` more.
struct SoftDiagonal {
  Index count;
  const float *cost, *above_penalty, *beside_penalty;
  const float *corner, *above, *beside;  // The totals at (i-1, j-1), (i-1, j) and (i, j-1).
  float* total;                          // -log of the sum of exp(-cost) over paths to (i, j).
  float *from_above, *from_beside;       // The shares of that sum that arrive by these steps.
};

constexpr Index soft_padding = 16;

struct SoftKernels {
  void (*step)(const SoftDiagonal&);

  template <Isa>
  static const SoftKernels& compiled();
};

}  // namespace pynmf
