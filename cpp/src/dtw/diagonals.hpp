// The kernel for a band so narrow, or a pair so short, that all its diagonals fit in registers.
//
// A strip would spend most of its steps outside such a band. Here diagonal d, which holds the cells
// with j - i = d - below, lives in lane d / 2 of one of two sets of registers, even and odd. Round
// u advances both sets, and lane q then holds row u - q. It serves symmetric steps and closed ends.
#pragma once

#include "dtw/strip.hpp"

namespace pynmf::warping {

constexpr int diagonal_registers = 4;       // The most in each set.
constexpr Index most_whole_diagonals = 31;  // When costs are summed along frames.
// For different pairs: the most diagonals, and the longest rows that are faster than in strips.
constexpr int pair_diagonals = 64, pair_width = 27;

template <class T>
struct Diagonals {
  View<const T> a, b;
  Problem<T> rule;     // Its metric, steps and penalty.
  Index below, above;  // -below <= j - i <= above, and neither reaches outside the matrix.
  // Room for both series, and for four margins of (diagonal_registers + 1) * L a dimension. Null
  // if costs are summed along frames.
  T* memory;
  // If not null, gets L words for each round. Diagonal d is in word d / 2 % L, from bit
  // 4 * (d / 2 / L) + 2 * (d % 2).
  std::uint16_t* moves;
};

template <class T>
struct DiagonalKernel {
  int lanes;
  // The cost, for at most 2 * diagonal_registers * lanes diagonals.
  T (*run)(const Diagonals<T>&);
  // The costs against one series of b_length in each lane of b, for a plain_scalars() problem.
  void (*run_pairs)(View<const T> a, const T* b, Index b_length, Index below, Index above,
                    T* costs);

  template <Isa>
  static const DiagonalKernel& compiled();
};

// The cost, and the path if the cost is finite.
template <class T>
DtwResult solve_diagonals(View<const T> a, View<const T> b, const DtwOptions& options,
                          bool along_frames, bool with_path);

}  // namespace pynmf::warping
