// Products of a few rows with a large matrix.
#pragma once

#include <functional>

#include "linalg/tiles.hpp"
#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"
#include "runtime/memory.hpp"

namespace pynmf {

// X = scale * source, as the tile kernels read it, in the precision T. No bit of a product depends
// on the threads, or on whether X is kept.
template <class T>
class Tiled {
 public:
  // Each product packs the source afresh, a block at a time.
  template <class Input>
  explicit Tiled(View<const Input> source, double scale = 1)
      : rows_(source.rows),
        cols_(source.cols),
        pack_([=](Index row, Index col, Index height, Index width, T* tiles) {
          kernels<PackKernels<Input, T>>().pack(source.block(row, col, height, width), T(scale),
                                                tiles);
        }) {
    if (source.col_stride == 1 && source.row_stride == cols_)
      adjacent_rows_ = {source.data, cols_ * Index(sizeof(Input))};
  }

  // Packs X once, for many products. The source is then no longer read.
  void keep(const Execution& execution);

  // out = left X. Here and below, factors are rounded to T.
  template <class Factor, class Out>
  void combine(View<const Factor> left, View<Out> out, const Execution& execution) const;

  // basis X'. An entry does not depend on the other rows of X.
  template <class Factor>
  Matrix project(View<const Factor> basis, const Execution& execution) const;

  // |X - scale left basis|^2.
  template <class Factor>
  double squared_distance(double scale, View<const Factor> left, View<const Factor> basis,
                          const Execution& execution) const;

  double squared_norm(const Execution& execution) const;

 private:
  // Rows within one band, and `count` tiles from tile `first`.
  struct Block {
    Index row, height, first, count;
  };

  Index tile_count() const { return ceil_div(cols_, tile_width<T>); }
  // `room` is for a block that has to be packed.
  Tiles<T> fetch(const Block& block, T* room) const;
  Prefetch after(const Block& block) const;

  Index rows_, cols_;
  std::function<void(Index row, Index col, Index height, Index width, T* tiles)> pack_;
  Prefetch adjacent_rows_;  // The first row of the source, if the others follow it.
  Buffer<T> kept_;          // Band after band.
};

}  // namespace pynmf
