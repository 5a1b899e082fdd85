// The inner loops of the margin, the penalties, the whole-image sweep and the repair.
#pragma once

#include "pynmf/view.hpp"
#include "runtime/dispatch.hpp"

namespace pynmf {

// A function of one variable at a point.
struct Parabola {
  double value, slope, curvature;
};

struct MarginKernels {
  double (*inner)(const double* a, const double* b, Index size);

  // With d = to - from: <gradient, d> as the slope, and |d|^2 as the curvature.
  Parabola (*change)(const double* from, const double* to, const double* gradient, Index size);

  // out = a_weight * a + b_weight * b. `out` may be either of them.
  void (*blend)(double a_weight, const double* a, double b_weight, const double* b, double* out,
                Index size);

  // The sum of each row and of each column, for an image with contiguous rows.
  void (*line_sums)(View<const double> image, double* rows, double* columns);
  // image(y, x) = down[y] + across[x].
  void (*outer_sum)(const double* down, const double* across, View<double> image);

  // The sum of max(0, margins + t * change)^2 over whole tiles, as a function of t.
  Parabola (*hinge)(const double* margins, const double* change, double t, Index size);

  // These take a tile with a row for each class, whose first `samples` columns have these labels.
  // Each score s_c becomes offset + s_c - s_y, or 0 in the sample's own class y.
  void (*gaps)(double* scores, Index classes, const Index* labels, Index samples, double offset);
  // out = weight * max(0, margins), and in a sample's own class minus the sum of that.
  void (*slopes)(const double* margins, Index classes, const Index* labels, Index samples,
                 double weight, double* out);

  template <Isa>
  static const MarginKernels& compiled();
};

template <class T>
struct RealKernels {
  // The largest magnitude, or NaN if an entry is not finite.
  double (*peak)(const T* a, Index size, Index stride);

  // `sum` and `image` are each one row of a run of tiles, with a row of the view for each tile.
  // Adds to the sum the `earlier` rows above the image, times their weights, and clips it at the
  // floor. Unless nothing is left, scales it to unit length into the image, and returns true.
  bool (*finish)(View<T> sum, const T* weights, Index earlier, T floor, View<T> image);

  template <Isa>
  static const RealKernels& compiled();
};

constexpr Index repair_rank = 32;

// An AppearanceModel, with each pixel divided by the root of its noise, and each component scaled
// to give the Gram matrix a unit diagonal. Rows of the image lie `stride` apart, with zeros between
// them, so that the pooling square never wraps.
struct RepairPlan {
  Index size;  // Of a padded image: a multiple of 64.
  Index stride, radius;
  const float* by_component;    // repair_rank by size.
  const float* by_pixel;        // Its transpose.
  const float* gram;            // Of by_component, plus the precisions.
  const float* squared_scales;  // Of the components.
  const float* pooling;         // 1 / the number of pixels in each pixel's square.
};

struct RepairKernels {
  // Finds an image's `fit` and its `doubt`, 1 - w, and returns the sum of the doubt. `work` holds
  // repair_work_size() floats, all zero before the first call.
  float (*weigh)(const RepairPlan& plan, const float* image, float* fit, float* doubt, float* work,
                 int* doubted);

  template <Isa>
  static const RepairKernels& compiled();
};

// The zeros on either side of an image that is being pooled.
[[gnu::always_inline]] constexpr Index repair_border(const RepairPlan& plan) {
  return (plan.radius * plan.stride + 15) / 16 * 16;
}

[[gnu::always_inline]] constexpr Index repair_work_size(const RepairPlan& plan) {
  return 2 * plan.size + 3 * repair_border(plan);
}

}  // namespace pynmf
