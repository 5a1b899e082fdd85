// The inner loops of image processing.
#pragma once

#include "pynmf/face.hpp"
#include "runtime/dispatch.hpp"

namespace pynmf::vision {

// Rows of floats are padded to a multiple of this, the widest vector.
constexpr Index row_multiple = 16;
// The most images that ImageKernels::median takes.
constexpr int max_median = 31;

// Between the caller's pixels and working floats.
template <class T>
struct PixelKernels {
  // sum = weight * row, or sum += weight * row.
  void (*add)(const T* row, Index n, double weight, bool first, float* sum);
  // row = gain * values + offset.
  void (*write)(const float* values, Index n, double gain, double offset, T* row);
  // The brightness of n pixels that lie `step` apart, with their channels `channel` apart.
  void (*luma)(const T* red, Index channel, Index step, Index n, T* row);

  template <Isa>
  static const PixelKernels& compiled();
};

// The weighted least-squares problem of one Gauss-Newton step.
struct NormalEquations {
  static constexpr int max_unknowns = 6;
  double matrix[max_unknowns][max_unknowns];  // The lower triangle.
  double right[max_unknowns];
  double weight;   // Sum of the weights w.
  double squares;  // Sum of w r^2.
};

// On images with padded rows. A pixel that is NaN is missing.
struct ImageKernels {
  // out[j] = sum over k < taps of weights[j * taps + k] * row[starts[j] + k].
  // Both taps and n are taken in fours.
  void (*gather)(const float* row, const int* starts, const float* weights, Index taps, Index n,
                 float* out);
  // Means of 2 x 2 blocks.
  void (*halve)(View<const float> image, View<float> out);
  // out(i, j) = image(i + y, j + x) by cubic interpolation; missing outside the image and in the
  // padding. `row` has room for a padded row and 4 floats more.
  void (*shift)(View<const float> image, float x, float y, View<float> out, float* row);
  // out(i, j) = image at x = map[0] . (1, j, i) and y = map[1] . (1, j, i), by cubic interpolation.
  // The image's edge is repeated outside it. A nonnegative image stays nonnegative.
  // The padding of `out` is spoilt.
  void (*warp)(View<const float> image, const float (&map)[2][3], View<float> out);
  // Replaces the missing values by gain * fallback, and those that overshot below zero by zero.
  void (*fill)(float* values, const float* fallback, float gain, Index n);
  // The median over `count` images of n floats, `stride` apart.
  void (*median)(const float* images, Index stride, int count, Index n, float* out);
  // Regresses r = image - gain * basis[0] - offset on 3 or 6 basis images of n floats each, with
  // weights 1 / (1 + (r / scale)^2)^2.
  void (*regress)(const float* image, const float* basis, int unknowns, Index n, float gain,
                  float offset, float scale, NormalEquations& sums);
  // One stage of a cascade, on the row_multiple windows from `corner` of an integral image on.
  // Bit k of `alive` and of the result stands for window k.
  unsigned (*vote)(const std::uint32_t* corner, Index stride, const Cascade::Stump* stumps,
                   Index count, float threshold, unsigned alive);

  template <Isa>
  static const ImageKernels& compiled();
};

}  // namespace pynmf::vision
