// Frames at the size at which the search compares them.
#pragma once

#include "alignment/floats.hpp"
#include "pynmf/warp_search.hpp"

namespace pynmf::alignment {

constexpr Index grid = 20;  // The side of a thumbnail.

// Gaussian weights (cells x pixels) that take a line of pixels to one of cells.
Floats blur_matrix(Index pixels, Index cells);

struct Thumbnails {
  Floats rows;        // One for each frame, from 0 to 1. Images are blurred onto the grid.
  double low, range;  // The frames' own values are low + range * these.
};

Thumbnails thumbnails_of(const Rendering& frames, bool images, const Execution& execution);

}  // namespace pynmf::alignment
