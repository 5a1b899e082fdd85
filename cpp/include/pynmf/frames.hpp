// Changing the size of all the frames of a clip. Pixel types are those of vision.hpp.
#pragma once

#include <type_traits>

#include "pynmf/vision.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// resize() for each frame.
template <class T>
[[gnu::visibility("default")]] void resize_frames(Frames<const T> frames, Frames<T> result,
                                                  const Execution& execution = {});

/// What soften() makes of pixels of type T.
template <class T>
using Softened = std::conditional_t<std::is_integral_v<T>, float, T>;

/// Resizes each frame, and then gives each pixel a tenth of its difference from each neighbour.
/// At half the size, that makes a blur of one pixel.
template <class T>
[[gnu::visibility("default")]] void soften(Frames<const T> frames, Frames<Softened<T>> result,
                                           const Execution& execution = {});

/// Interpolates basis images smoothly, and brings each to unit length unless it is zero.
void enlarge_parts(Frames<const double> parts, Frames<double> result,
                   const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
