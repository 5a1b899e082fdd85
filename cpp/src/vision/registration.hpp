// Robust Gauss-Newton steps that match an image to a fixed reference (Lucas-Kanade, with the
// derivatives taken on the reference so that they are computed once).
#pragma once

#include <array>

#include "vision/image.hpp"

namespace pynmf::vision {

// An image, then its halves, while both sides keep `min_side` pixels.
class Pyramid {
 public:
  Pyramid(Index rows, Index cols, Index min_side);
  int levels() const { return int(images_.size()); }
  const Image& operator[](int level) const { return images_[level]; }
  void rebuild();  // After level 0 has changed.

 private:
  std::vector<Image> images_;
};

// image ~ gain * reference + offset, up to residuals of typical size `noise`.
struct Light {
  double gain = 1;
  double offset = 0;
  double noise = 0;  // Zero until it has been measured.
};

// The image shows, at p + (x, y) + (zoom + i turn) p, what the reference shows at p.
// p is a complex number of pixels from the centre.
struct Correction {
  double x = 0, y = 0, zoom = 0, turn = 0;
};

class Reference {
 public:
  enum Model { shift_and_gain = 3, similarity_gain_and_offset = 6 };  // By number of unknowns.

  Reference(const Image& image, Model model);

  // One step, for an image of the reference's shape that may have missing pixels. Updates `light`.
  Correction step(const Image& image, Light& light) const;

  // The cosine of the angle between the reference and an image with no missing pixel.
  double correlation(const Image& image) const;

  // The same for their gradients, which two faces share far less than they do light and shade.
  double detail_correlation(const Image& image) const;

 private:
  int unknowns_;
  Index size_;
  double brightness_;    // Root mean square.
  Buffer<float> basis_;  // The reference; its derivatives by x and y; by zoom and turn; ones.
};

}  // namespace pynmf::vision
