// Finding a face and following it. Pixel types are those of vision.hpp.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "pynmf/vision.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// A rectangle from its top left corner. Pixel (i, j) covers [j, j + 1) x [i, i + 1).
struct Box {
  double x = 0, y = 0, width = 0, height = 0;
};

/// A boosted cascade of multi-block local binary patterns, as OpenCV trains them.
struct Cascade {
  static constexpr int window = 24;  ///< The side of the square that it judges.

  struct Stump {
    int cell[4];            ///< x, y, width, height of the first of 3 x 3 cells.
    std::int32_t codes[8];  ///< A set of the 256 patterns, one bit each.
    float votes[2];         ///< For a pattern in the set, and for any other.
  };
  struct Stage {
    float threshold;  ///< A window whose votes sum to less is rejected.
    std::vector<Stump> stumps;
  };
  std::vector<Stage> stages;
};

/// Every square with a side from `smallest` to `largest` pixels that the cascade accepts.
/// The smallest come first. A real face gives a cluster of them.
template <class T>
[[gnu::visibility("default")]] std::vector<Box> detect(View<const T> image, const Cascade& cascade,
                                                       double smallest, double largest,
                                                       const Execution& execution = {});

/// Where a face's square lies in an image.
struct Placement {
  double x = 0, y = 0;  ///< Its centre, in pixels.
  double side = 0;      ///< In heights of a pixel.
  double tilt = 0;      ///< Clockwise, in radians.
  double aspect = 1;    ///< A pixel's width over its height.
};

/// Cuts out a part of a face, upright. `part` is in shares of the face's square. Beyond the image,
/// its edge is repeated.
template <class T>
[[gnu::visibility("default")]] void crop(View<const T> image, Placement face, Box part,
                                         View<T> result, Levels levels = {});

/// Follows a face as it shifts, tilts, turns and comes closer. Each image is matched to the first
/// view if it can be, and otherwise to the image before it and to other views seen on the way.
/// One tracker serves one thread at a time.
class Tracker {
 public:
  /// `face` is a square around the face in `image`.
  template <class T>
  Tracker(View<const T> image, Box face);
  template <class T>
  Tracker(View<const T> image, Placement face);
  Tracker(Tracker&&) noexcept;
  ~Tracker();

  /// Looks for the face near where it last was, or near `hint` if one is given. Returns false, and
  /// stays where it was, if nothing there resembles the face.
  template <class T>
  bool follow(View<const T> image, const Box* hint = nullptr);
  template <class T>
  bool follow(View<const T> image, Placement hint);

  /// Where the face was last seen.
  Placement placement() const;

  /// The correlation of the face with its first view, when it was last seen.
  double likeness() const;

  /// `pynmf::crop` at `placement()`.
  template <class T>
  void crop(View<const T> image, Box part, View<T> result, Levels levels = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pynmf
#pragma GCC visibility pop
