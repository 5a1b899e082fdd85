// The search for a clip that was cut from the same recording.
#pragma once

#include <optional>

#include "alignment/features.hpp"

namespace pynmf::alignment {

// The frames of a that b repeats, at any pace, but for slight noise and, in images, one change of
// brightness and contrast. None if there are no such frames. `axes` are principal axes of `a`.
std::optional<FrameRange> locate_copy(const Thumbnails& a, const Floats& axes, const Thumbnails& b,
                                      bool images, const Execution& execution);

}  // namespace pynmf::alignment
