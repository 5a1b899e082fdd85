// The kernels of the weighted pass. They work on one line, which is a row or a column of X.
//
// Given the other factor G (rank x size), a line x has its own small problem: to find u >= 0 with
// x ~ y = G'u. Vectors lie along the line, so dense and sparse data share every kernel: a sparse
// line is its stored entries, with the columns of G that they meet.
#pragma once

#include "linalg/tiles.hpp"

namespace pynmf::weighted {

// Lines are padded to a multiple of this, with zeros in x, the weights and G.
template <class T>
constexpr Index line_step = 64 / sizeof(T);

// The least y, for x and G of at most 2. It keeps x / y^2 finite.
template <class T>
constexpr T least_prediction = sizeof(T) == 4 ? T(0x1p-56) : T(0x1p-200);

template <class T>
struct Line {
  const T* x;
  const T* weights;  // Null stands for ones, under beta 1 only.
  Index size;
  View<const T> g;
  const T* totals;  // The sums of the rows of the whole G.
  bool partial;     // Whether zeros of x are left out that count. Under beta 1 only.
};

// Half the penalty on u is sum_k l1_k u_k + l2_k u_k^2 / 2. The first `frozen` do not move.
template <class T>
struct LinePenalty {
  const T *l1, *l2;
  Index frozen;
};

// Half the loss has the slope falling - rising in each y. Null ones are not wanted.
template <class T>
struct Terms {
  T* rising = nullptr;     // m x y^(beta - 2)
  T* falling = nullptr;    // m y^(beta - 1)
  T* slope = nullptr;      // Their difference, without cancellation.
  T* curvature = nullptr;  // The root of the slope's derivative, or zero where that is negative.
};

// Dense lines share G, and this many of them can share each reading of it.
constexpr int line_batch = 4;

template <class T>
struct LineKernels {
  // out (rank x size) = the given rows of `items` (any x rank, padded to line_step), transposed.
  // `out` has room for the padded rank.
  void (*gather)(View<const T> items, const std::int32_t* indices, Index size, T* out);

  // y = G'u + floor.
  void (*predict)(const Line<T>&, const T* u, T floor, T* y);
  // out = G values.
  void (*project)(const Line<T>&, const T* values, T* out);

  // Both, for line_batch lines with one G.
  void (*predict_batch)(const Line<T>&, const T* const* u, T floor, T* const* y);
  void (*project_batch)(const Line<T>&, const T* const* values, T* const* out);

  // Half the loss: sum m d(x | y).
  double (*loss)(const Line<T>&, T beta, const T* u, const T* y);
  void (*terms)(const Line<T>&, T beta, const T* y, Terms<T> out);

  // Tiles of the chosen rows of G times `scales`, for `size` columns from `first`.
  void (*scale_rows)(const Line<T>&, const Index* chosen, Index count, const T* scales, Index first,
                     Index size, T* tiles);

  // One step in each coordinate, from y = G'u. Under beta 1 and 2 no step raises the objective.
  // Under others they lower one of those two losses, weighted to have the same slope, so u moves in
  // a direction of descent. Below beta 2, y follows u, and a coordinate at zero waits for every
  // third `turn` unless that is negative. From beta 2, y is lost. `work` has room for two lines.
  void (*sweep)(const Line<T>&, T beta, const LinePenalty<T>&, Index turn, T* u, T* y, T* work);

  template <Isa>
  static const LineKernels& compiled();
};

}  // namespace pynmf::weighted
