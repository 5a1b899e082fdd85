// The kernel for a band so narrow, or a pair so short, that all its diagonals fit in registers.
//
// A strip would spend most of its steps outside such a band. Here diagonal d, which holds the cells
// with j - i = d - below, lives in lane d / 2 of one of two sets of registers, even and odd. Round
// u advances both sets, and lane q then holds row u - q. It serves the default recurrence on
// scalars.
#pragma once

#include "dtw/strip.hpp"

namespace pynmf::warping {

constexpr int diagonal_registers = 4;  // The most in each set.
constexpr int diagonal_margin = 16 * diagonal_registers;

template <class T>
struct Diagonals {
  View<const T> a, b;
  Index below, above;  // -below <= j - i <= above, and neither reaches outside the matrix.
  T* memory;           // Room for both series and four margins.
  // If not null, gets L words for each round. Diagonal d is in word d / 2 % L, from bit
  // 4 * (d / 2 / L) + 2 * (d % 2).
  std::uint16_t* moves;
};

template <class T>
struct DiagonalKernel {
  int lanes;
  // The cost, for at most 2 * diagonal_registers * lanes diagonals.
  T (*run)(const Diagonals<T>&);

  template <Isa>
  static const DiagonalKernel& compiled();
};

// Whether the kernel serves a problem.
template <class T>
bool fits_diagonals(View<const T> a, View<const T> b, const DtwOptions& options);

// The cost, and the path if the cost is finite.
template <class T>
DtwResult solve_diagonals(View<const T> a, View<const T> b, const DtwOptions& options,
                          bool with_path);

}  // namespace pynmf::warping
