// Preparing video for factorisation: scaling, and the removal of motion and changes of light.
//
// Pixels are std::uint8_t, std::uint16_t, float or double. Integer results are rounded and clipped.
#pragma once

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"
#include "pynmf/view.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// Images of one shape, in memory that someone else owns.
template <class T>
struct Frames {
  View<T> first;
  Index count = 0;
  Index stride = first.rows * first.cols;  ///< Elements from one image to the next.

  View<T> operator[](Index t) const {
    return {first.data + t * stride, first.rows, first.cols, first.row_stride, first.col_stride};
  }
};

/// A change of grey levels: value -> gain * value + offset.
struct Levels {
  double gain = 1;
  double offset = 0;
};

/// Sets each pixel of `result` to the mean of the area of `image` that it covers.
/// Turned and mirrored views are read in memory order, so they cost little more.
template <class T>
[[gnu::visibility("default")]] void resize(View<const T> image, View<T> result, Levels levels = {});

/// The brightness of a colour image, weighted as in ITU-R BT.601. `red` is its first channel;
/// green and blue each lie `channel_stride` elements further on. `result` has contiguous rows.
template <class T>
[[gnu::visibility("default")]] void luma(View<const T> red, Index channel_stride, View<T> result);

/// Removes shake and flicker: fits each frame's shift and gain to the median frame, with a loss
/// that ignores the parts that really change, and writes the frame with both undone. What a frame
/// does not show is taken from the median frame. Negative pixels become zero.
/// `result` may be the same memory as `frames`.
///
/// Returns a row for each frame: how far its content lay right and down, in pixels, and its gain.
template <class T>
[[gnu::visibility("default")]] Matrix stabilize(Frames<const T> frames, Frames<T> result,
                                                const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
