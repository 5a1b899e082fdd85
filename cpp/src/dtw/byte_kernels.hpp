// Kernels for sums over the dimensions of 8-bit frames.
#pragma once

#include "dtw/strip.hpp"

namespace pynmf::warping {

using Bytes = View<const std::uint8_t>;

// A piece of a frame is this many dimensions, as 16-bit numbers. The pieces of a block stay in the
// first-level cache.
constexpr Index piece_dims = 1024;
// Pieces are filled up to a multiple of this, so that loops need no remainder.
constexpr Index piece_unit = 32;
// A block is this many frames of a against this many of b.
constexpr int block_rows = 4, block_cols = 3;

struct ByteKernels {
  // Writes `count` pieces, `stride` apart: those of the frames, filled up with zeros. Adds the
  // frames' squared lengths to `squares`.
  void (*widen)(Bytes frames, Index count, Index stride, std::int16_t* pieces,
                std::int32_t* squares);
  // Adds the sum of a_r * b_c, or of |a_r - b_c|, to sums[r * width + c].
  using Block = void (*)(const std::int16_t* a, const std::int16_t* b, Index stride,
                         std::int32_t* sums, Index width);
  Block products, distances;

  template <Isa>
  static const ByteKernels& compiled();
};

}  // namespace pynmf::warping
