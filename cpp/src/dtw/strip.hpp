// The interface of the strip kernel, which serves every pair and option.
//
// Cell (i, j) is computed at time i + j, so it needs only cells of earlier times. The kernel holds
// a strip of consecutive rows in R vector registers, and advances them all by one time a step. The
// lanes of a register hold one of two things:
//   - rows of one pair. Row p of the strip is in register p % R and lane L - 1 - p / R, so the row
//     above is the same lane of the previous register, and a step needs only one lane shift;
//   - different pairs. The strip is then R rows high.
// Cells outside the matrix are computed too, from any finite numbers: those to its left stay
// infinite, and the others feed no real cell.
#pragma once

#include <cstdint>
#include <type_traits>

#include "pynmf/dtw.hpp"
#include "runtime/dispatch.hpp"

namespace pynmf::warping {

template <class T>
constexpr T infinity = __builtin_inf();

// The most rows in a strip, and the most values in its registers.
constexpr int max_slots = 128;
// How many zeros a packed b needs at each end.
constexpr int b_margin = 64;

// The two bits recorded for a cell.
constexpr int not_diagonal = 1;  // The step to it came from the better of the other two cells,
constexpr int not_above = 2;     // which was not (i-1, j).

template <class T>
using MoveWord = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

// What the strips of a problem share.
template <class T>
struct Problem {
  const T* a = nullptr;  // Packed.
  const T* b = nullptr;  // Packed.
  Index b_length = 0;
  Index dims = 1;
  // If this has data, it is used in place of the packed a, and b is packed transposed.
  View<const T> large_a = {};
  View<const T> large_b = {};  // If this has data too, costs are summed along the frames.
  View<const T> costs = {};    // Used in place of a and b, if it has data.
  DtwMetric metric = DtwMetric::squared;  // Never cosine.
  DtwSteps steps = DtwSteps::symmetric1;
  T penalty = 0;

  // Whether the recurrence is total = min(three totals) + |a_i - b_j|^2.
  [[gnu::always_inline]] bool plain() const {
    return !costs.data && metric == DtwMetric::squared && steps == DtwSteps::symmetric1 &&
           penalty == 0;
  }
  // Then it has one rounding, where the processor can.
  [[gnu::always_inline]] bool plain_scalars() const { return dims == 1 && plain(); }
};

template <class T>
Problem<T> make_problem(Index dims, const DtwOptions& options) {
  DtwMetric metric = options.metric == DtwMetric::cosine ? DtwMetric::squared : options.metric;
  if (metric == DtwMetric::euclidean && dims == 1) metric = DtwMetric::absolute;
  return {.dims = dims, .metric = metric, .steps = options.steps, .penalty = T(options.penalty)};
}

// One call of the kernel.
template <class T>
struct Strip {
  Index row;         // The first one.
  Index begin, end;  // The times to compute.
  // Between these times every cell is inside the band, and the tap is not written.
  Index free_begin, free_end;
  // Slot s is inside the band from first_time + band[s] to last_time + band[R * L + s].
  const T* band;
  Index first_time, last_time;
  // edge[t - begin] is the row above at time t - 1, and becomes the strip's last row at that time.
  // For different pairs each entry is a vector.
  T* edge;
  const T* state_in = nullptr;  // The registers at `begin`. Null for a strip that starts there.
  T* state_out = nullptr;       // The registers at `end`, beginning with the values at end - 1.
  // A vector for each moves_per_word times, from the one that holds `begin`. In a word, earlier
  // times are higher, and within a time register r has bits 2r and 2r + 1.
  MoveWord<T>* moves = nullptr;
  // Vector t - begin receives one register at time t: r, for tap_bit = 1 << r. Given an index, the
  // compiler would keep the registers in memory.
  T* tap = nullptr;
  int tap_bit = 0;
  // For different pairs of plain scalars, vector t - begin + r * totals_stride receives register r.
  T* totals = nullptr;
  Index totals_stride = 0;
};

template <class T>
struct StripKernel {
  int registers, lanes, height, moves_per_word;
  // Sizes for each dimension: a takes its length rounded up to the height. For one pair, b takes
  // its length rounded up to R, and the lane is ignored; else length * L.
  void (*pack_a)(View<const T> a, T* packed);
  void (*pack_b)(View<const T> b, int lane, T* packed);
  // Returns false if it may have read NaN or minus infinity from a cost matrix.
  bool (*advance)(const Problem<T>&, const Strip<T>&);
};

template <class T>
struct StripKernels {
  StripKernel<T> tall;   // One pair, at the highest rate.
  StripKernel<T> low;    // One pair that is short or narrowly banded: fewer cells fall outside.
  StripKernel<T> pairs;  // One a against a b in each lane.

  void (*pack_transposed)(View<const T> b, T* packed);  // Takes transposed_stride * dims.

  template <Isa>
  static const StripKernels& compiled();
};

constexpr Index round_up(Index value, Index unit) { return (value + unit - 1) / unit * unit; }

// Whole vectors, and an odd number of them, so that dimensions fall in different cache sets.
[[gnu::always_inline]] constexpr Index transposed_stride(Index length, Index lanes) {
  return (((length + 3 + lanes - 1) / lanes) | 1) * lanes;
}

// How many values hold a strip's state.
template <class T>
Index state_size(const StripKernel<T>& kernel, DtwSteps steps) {
  return (steps == DtwSteps::asymmetric ? 3 : 2) * kernel.registers * kernel.lanes;
}

}  // namespace pynmf::warping
