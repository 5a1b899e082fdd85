// Finds the occluded pixels of an image, and fills them from a model of the others.
#pragma once

#include <span>
#include <vector>

#include "pynmf/source.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// An image of unit length is v'B plus noise, where each v_j has mean zero.
struct AppearanceModel {
  static constexpr Index max_rank = 32;

  View<const double> basis;            ///< B: orthonormal rows, at most max_rank of them.
  std::span<const double> precisions;  ///< The weight of v_j^2 in the fit.
  std::span<const double> noise;       ///< The squared error above which each pixel is doubted.
  Index image_width = 0;
  Index radius = 1;           ///< Errors are pooled over a square of side 2 radius + 1.
  double least_doubt = 0.01;  ///< An image with less doubt than this is taken to be clean.
};

/// Repairs each row of `images` into that row of `out`. From w = 1, up to
/// eight times, and until no weight moves by more than 0.01:
///
///     v = argmin sum_p w_p (x - v'B)_p^2 / noise_p + sum_j precisions_j v_j^2
///     q = (x - v'B)^2 / (noise |v|^2),   w = min(1, 1 / (q * the mean of q over the square))
///
/// The result is w x + (1 - w) v'B. Returns each image's doubt, the mean of 1 - w. An image is
/// copied unchanged if that is under least_doubt, or over 0.5: then the model does not describe it.
std::vector<double> repair_occlusions(const Data& images, const AppearanceModel& model,
                                      View<double> out, const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
