// Which kernel warps a pair, and in which order it adds up a local cost.
//
// The order decides the last bits. So it follows from the shape and the options alone, is the same
// with the series swapped, and holds for every call.
#pragma once

#include "dtw/diagonals.hpp"
#include "dtw/window.hpp"

namespace pynmf::warping {

enum class Kernel { diagonals, strips };

struct Route {
  Kernel kernel;
  // Whether each cost is a vector sum along two frames. That needs no packing, but a sum over lanes
  // for each cell. Otherwise lanes hold different cells, which add up their dimensions in order.
  bool along_frames;
};

template <class T>
Route choose_route(Index rows, Index cols, Index dims, const DtwOptions& options) {
  const Index diagonals = Reach(rows, cols, options.radius).diagonals();
  const Index cells = breadth(rows, cols, options.radius);
  const Index lines = dims * Index(sizeof(T)) / 64;  // Of the cache, in a frame.
  const bool along = lines >= 16 || (lines >= 2 && cells <= 6 * lines);
  const Index per_register = 2 * kernels<DiagonalKernel<T>>().lanes;
  const bool fits = suits_diagonals(options) && diagonals <= diagonal_registers * per_register &&
                    std::max(rows, cols) * dims <= 1 << 23 &&  // The kernel does not poll.
                    (along ? diagonals <= most_whole_diagonals
                           : dims * round_up(diagonals, per_register) <= 64 * per_register);
  return {fits ? Kernel::diagonals : Kernel::strips, along};
}

}  // namespace pynmf::warping
