// The search for the part of one clip that another shows.
#pragma once

#include "alignment/features.hpp"

namespace pynmf::alignment {

// `whole` and `part` hold the thumbnails of a and b.
FrameRange locate(const Excerpt& whole, const Clip& a, const Excerpt& part, const Clip& b,
                  const Execution& execution);

}  // namespace pynmf::alignment
