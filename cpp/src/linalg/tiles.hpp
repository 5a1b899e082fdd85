// The kernels of dense linear algebra. They work on tiles.
//
// A tile is a block of columns of a matrix, stored row after row with 256 bytes in each row, and
// padded with zeros. A wide matrix is a run of tiles. Vectors lie along the rows, so that no lane
// is wasted whatever the rank.
#pragma once

#include <cstdint>

#include "pynmf/view.hpp"
#include "runtime/dispatch.hpp"

namespace pynmf {

template <class T>
constexpr Index tile_width = 256 / sizeof(T);

[[gnu::always_inline]] constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// The precision in which data of this type is worked on.
template <class Input>
using RealOf = std::conditional_t<std::is_same_v<Input, double>, double, float>;

// `count` consecutive tiles, or `rows` of the `stride` rows of each.
template <class T>
struct Tiles {
  const T* data;
  Index rows;
  Index count;
  Index stride = rows;

  [[gnu::always_inline]] const T* tile(Index index) const {
    return data + index * stride * tile_width<T>;
  }
  [[gnu::always_inline]] Tiles band(Index row, Index height) const {
    return {data + row * tile_width<T>, height, count, stride};
  }
};

// Memory that a kernel pulls into cache while it computes.
struct Prefetch {
  const void* data = nullptr;
  Index bytes = 0;
};

template <class T>
struct TileKernels {
  // out = left * tile, or out += left * tile. The tile has left.cols rows, and out left.rows.
  void (*multiply)(View<const T> left, const T* tile, T* out, bool accumulate);

  // out(i, j) += <row i of a, row j of b>. With `lower`, entries with j > i may be left out.
  // Each entry is summed in one order, wherever its rows stand.
  void (*dot)(Tiles<T> a, Tiles<T> b, View<double> out, bool lower, Prefetch next);

  // Gauss-Seidel on every column: for each k in turn, x_k = max(floor, target_k + mix_k . x).
  // To minimise x'Gx - 2b'x, pass mix = I - G / diag(G) and target = b / diag(G).
  void (*sweep)(View<const T> mix, const T* target, T* x, int sweeps, T floor);

  // One such sweep, with a gain for each entry: x_k = max(0, gain_k * (target_k + mix_k . x)).
  void (*scaled_sweep)(View<const T> mix, const T* target, const T* gain, T* x);

  // out(i, j) += factor * scales[j] * rows(i, j), where `out` lies in a tile and rows are
  // contiguous.
  void (*add_scaled)(T factor, const T* scales, View<const T> rows, T* out);

  // out = weights' * rows, for a plain matrix whose rows are contiguous.
  void (*combine)(const T* weights, View<const T> rows, T* out);

  // The sum of (a - b)^2 over a tile.
  double (*squared_distance)(const T* a, const T* b, Index rows);

  // out[i] += |row i|^2.
  void (*add_squared_norms)(Tiles<T> tiles, double* out);

  // Whether a plain matrix holds neither NaN nor infinity.
  bool (*all_finite)(View<const T> a);

  template <Isa>
  static const TileKernels& compiled();
};

// Copies between a strided matrix of Outer and tiles of T.
template <class Outer, class T>
struct PackKernels {
  // tiles = scale * source, in ceil(source.cols / tile_width) tiles.
  void (*pack)(View<const Outer> source, T scale, T* tiles);
  void (*unpack)(const T* tiles, View<Outer> out);

  template <Isa>
  static const PackKernels& compiled();
};

struct Execution;
// Execution::poll, for kernel sources, which must not instantiate the standard library.
void poll_from_kernel(const Execution& execution);

struct NnlsKernels {
  // Replaces each of the first `columns` columns x of a tile, a nonnegative guess, by the exact
  // minimiser of x'Gx - 2b'x over x >= 0. G has a unit diagonal, and may be singular.
  // `work` holds nnls_work_size(rank) doubles, and is cache-line aligned.
  void (*solve)(View<const double> gram, const double* b, double* x, Index columns, double* work,
                const Execution& execution);

  template <Isa>
  static const NnlsKernels& compiled();
};

[[gnu::always_inline]] constexpr Index nnls_work_size(Index rank) {
  return 8 * (rank * (rank + 1) / 2 + 8 * rank);
}

}  // namespace pynmf
