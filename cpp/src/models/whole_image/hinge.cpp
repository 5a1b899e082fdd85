#include "models/whole_image/hinge.hpp"

#include <algorithm>

#include "linalg/dense.hpp"
#include "models/whole_image/arrays.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace margin {
namespace {

constexpr Index width = tile_width<double>;
constexpr Index panel = 8;          // Tiles in one dot product.
constexpr Index most_chunks = 32;   // Of samples, each with its own partial sum.
constexpr double entry_flops = 20;  // The cost of passing over a score, in operations of a product.

}  // namespace

Hinge::Hinge(std::vector<Index> labels, double ridge)
    : labels_(std::move(labels)), tiles_(ceil_div(std::ssize(labels_), width)), ridge_(ridge) {
  require_that(ridge >= 1e-12 && ridge <= 1e12, "ridge must be from 1e-12 to 1e12");
  require_that(!labels_.empty(), "labels is empty");
  const auto [least, most] = std::ranges::minmax(labels_);
  require_that(least >= 0 && most < std::ssize(labels_) && least < most,
               "labels must number two or more classes from 0");
  classes_ = most + 1;
}

void Hinge::reset(Index features) { weights_ = Matrix(features + 1, classes_); }

// Calls body(first tile, count, sum) on runs of samples that cost `flops` each.
template <class Body>
Matrix Hinge::sum_over_panels(Index rows, Index cols, double flops, const Execution& execution,
                              const Body& body) const {
  const Index chunks = std::clamp<Index>(tiles_ / panel, 1, most_chunks);
  std::vector<Matrix> sums(chunks);
  const int threads = team_size(execution, chunks, flops * double(labels_.size()));
  parallel_for(execution, chunks, threads, [&](Index chunk, int thread) {
    sums[chunk] = Matrix(rows, cols);
    const Index begin = tiles_ * chunk / chunks, end = tiles_ * (chunk + 1) / chunks;
    for (Index first = begin; first < end; first += panel) {
      if (thread == 0 && first > begin + panel) execution.poll();
      body(first, std::min(panel, end - first), sums[chunk]);
    }
  });
  for (Index chunk = 1; chunk < chunks; ++chunk) blend(1, sums[0], 1, sums[chunk]);
  return std::move(sums[0]);
}

template <class Body>
void Hinge::for_each_panel(double flops, const Execution& execution, const Body& body) const {
  sum_over_panels(0, 0, flops, execution,
                  [&](Index first, Index count, Matrix&) { body(first, count); });
}

Index Hinge::samples_in(Index tile) const {
  return std::min(width, std::ssize(labels_) - tile * width);
}

// Leaves out the intercepts.
double Hinge::slopes_inner(const Matrix& a, const Matrix& b) const {
  return kernels<MarginKernels>().inner(a.data(), b.data(), a.size() - classes_);
}

Columns Hinge::extend(View<const double> features, const Execution& execution) const {
  const Index rank = features.rows;
  Columns extended(rank + 1, tiles_);
  for_each_panel(entry_flops * rank, execution, [&](Index first, Index count) {
    for (Index t = first; t < first + count; ++t) {
      const Index samples = samples_in(t);
      double* const tile = extended.tile(t);
      kernels<PackKernels<double, double>>().pack(features.block(0, t * width, rank, samples), 1,
                                                  tile);
      for (Index i = 0; i < width; ++i) tile[rank * width + i] = i < samples;
    }
  });
  return extended;
}

void Hinge::score_gaps(const Matrix& weights, const Columns& features, double offset, Columns& gaps,
                       const Execution& execution) const {
  const double flops = (entry_flops + 2.0 * features.rows()) * classes_;
  for_each_panel(flops, execution, [&](Index first, Index count) {
    for (Index t = first; t < first + count; ++t) {
      kernels<TileKernels<double>>().multiply(weights.view().transposed(), features.tile(t),
                                              gaps.tile(t), false);
      kernels<MarginKernels>().gaps(gaps.tile(t), classes_, &labels_[t * width], samples_in(t),
                                    offset);
    }
  });
}

Columns Hinge::margins(const Columns& features, const Execution& execution) const {
  Columns margins(classes_, tiles_);
  score_gaps(weights_, features, 1, margins, execution);
  return margins;
}

// The hinge at margins + t change.
Parabola Hinge::along(const Columns& margins, const Columns& change, double t,
                      const Execution& execution) const {
  const Matrix total = sum_over_panels(
      1, 3, entry_flops * classes_, execution, [&](Index first, Index count, Matrix& sum) {
        const Parabola part = kernels<MarginKernels>().hinge(
            margins.tile(first), change.tile(first), t, count * classes_ * width);
        sum(0, 0) += part.value, sum(0, 1) += part.slope, sum(0, 2) += part.curvature;
      });
  const double n = double(labels_.size());
  return {total(0, 0) / n, total(0, 1) / n, total(0, 2) / n};
}

double Hinge::value(const Columns& margins, const Execution& execution) const {
  return ridge_ * slopes_inner(weights_, weights_) + along(margins, margins, 0, execution).value;
}

Matrix Hinge::gradient(const Columns& margins, double weight, const Execution& execution) const {
  const Index rank = weights_.rows() - 1, n = std::ssize(labels_);
  Matrix gradient(rank, n);
  const double flops = (entry_flops + 2.0 * rank) * classes_;
  for_each_panel(flops, execution, [&](Index first, Index count) {
    const Columns slopes(classes_, 1), product(rank, 1);
    for (Index t = first; t < first + count; ++t) {
      kernels<MarginKernels>().slopes(margins.tile(t), classes_, &labels_[t * width], samples_in(t),
                                      2 * weight / n, slopes.tile(0));
      kernels<TileKernels<double>>().multiply(weights_.view().block(0, 0, rank, classes_),
                                              slopes.tile(0), product.tile(0), false);
      kernels<PackKernels<double, double>>().unpack(
          product.tile(0), gradient.view().block(0, t * width, rank, samples_in(t)));
    }
  });
  return gradient;
}

Matrix Hinge::weights_gradient(const Columns& features, const Columns& margins,
                               const Execution& execution) const {
  const Index rows = features.rows();
  const double flops = (entry_flops + 2.0 * rows) * classes_;
  Matrix gradient =
      sum_over_panels(rows, classes_, flops, execution, [&](Index first, Index count, Matrix& sum) {
        const Columns slopes(classes_, count);
        for (Index t = first; t < first + count; ++t)
          kernels<MarginKernels>().slopes(margins.tile(t), classes_, &labels_[t * width],
                                          samples_in(t), 2.0 / double(labels_.size()),
                                          slopes.tile(t - first));
        kernels<TileKernels<double>>().dot({features.tile(first), rows, count},
                                           {slopes.tile(0), classes_, count}, sum.view(), false,
                                           {});
      });
  kernels<MarginKernels>().blend(1, gradient.data(), 2 * ridge_, weights_.data(), gradient.data(),
                                 gradient.size() - classes_);
  return gradient;
}

// inv(ZZ' / n + ridge), where the last row of Z is ones and has no ridge.
Matrix Hinge::preconditioner(const Columns& features, const Execution& execution) const {
  const Index rows = features.rows();
  Matrix gram = sum_over_panels(
      rows, rows, double(rows * rows), execution, [&](Index first, Index count, Matrix& sum) {
        const Tiles<double> tiles{features.tile(first), rows, count};
        kernels<TileKernels<double>>().dot(tiles, tiles, sum.view(), true, {});
      });
  scale(gram, 1 / double(labels_.size()));
  for (Index j = 0; j + 1 < rows; ++j) gram(j, j) += ridge_ + 1e-10 * gram(j, j);
  return inverse(std::move(gram), execution);
}

// The objective along a line is convex and piecewise quadratic: Newton's method, in a bracket.
// The step is 0 if none lowers it.
Hinge::Step Hinge::line_search(const Columns& margins, const Columns& change,
                               const Matrix& direction, const Execution& execution) const {
  const double linear = 2 * ridge_ * slopes_inner(direction, weights_),
               square = ridge_ * slopes_inner(direction, direction);
  const auto at = [&](double t) -> Parabola {
    const Parabola hinge = along(margins, change, t, execution);
    return {hinge.value + t * (linear + t * square), hinge.slope + linear + 2 * t * square,
            hinge.curvature + 2 * square};
  };
  const Parabola origin = at(0);
  if (!(origin.slope < 0)) return {0, origin.value};
  Parabola point = origin;
  double t = 0, low = 0, high = HUGE_VAL;
  for (int round = 0; round < 30; ++round) {
    t -= point.slope / point.curvature;
    if (!(low < t && t < high)) t = high < HUGE_VAL ? (low + high) / 2 : low;
    point = at(t);
    if (point.value <= origin.value && std::abs(point.slope) <= -0.05 * origin.slope)
      return {t, origin.value};
    (point.slope < 0 ? low : high) = t;
  }
  return {low, origin.value};
}

int Hinge::fit(const Columns& features, Columns& margins, int max_steps, double tolerance,
               const Execution& execution) {
  const Matrix metric = preconditioner(features, execution);
  Matrix direction(features.rows(), classes_), last_gradient = direction;
  Columns change(classes_, tiles_);
  double last_length = HUGE_VAL, enough = tolerance;
  int steps = 0;
  for (; steps < max_steps; ++steps) {
    Matrix gradient = weights_gradient(features, margins, execution);
    const Matrix steepest = multiply(metric.view(), gradient.view(), execution);
    const double length = inner(gradient, steepest);
    if (!(length > enough * enough)) break;

    double keep = std::max(0.0, (length - inner(last_gradient, steepest)) / last_length);
    if (keep * inner(gradient, direction) > length / 2) keep = 0;  // It would barely descend.
    blend(keep, direction, -1, steepest);                          // Polak-Ribiere.
    score_gaps(direction, features, 0, change, execution);
    const Step found = line_search(margins, change, direction, execution);
    const double step = found.length;
    enough = tolerance * std::max(1.0, found.hinge);
    if (step == 0) break;
    blend(1, weights_, step, direction);
    for_each_panel(entry_flops * classes_, execution, [&](Index first, Index count) {
      double* const run = margins.tile(first);
      kernels<MarginKernels>().blend(1, run, step, change.tile(first), run,
                                     count * classes_ * width);
    });
    last_gradient = std::move(gradient);
    last_length = length;
  }
  return steps;
}

}  // namespace margin

MarginFit fit_margin(View<const double> features, const std::vector<Index>& labels, double ridge,
                     int max_iterations, double tolerance, const Execution& execution) {
  require_that(features.cols > 0 && features.rows == std::ssize(labels),
               "features must have a row for each label, and a column at least");
  margin::require_moderate(features, "features");
  margin::Hinge hinge(labels, ridge);
  hinge.reset(features.cols);
  const margin::Columns columns = hinge.extend(features.transposed(), execution);
  margin::Columns margins = hinge.margins(columns, execution);
  const int steps = hinge.fit(columns, margins, max_iterations, tolerance, execution);
  return {margin::transpose(hinge.weights()), hinge.value(margins, execution), steps,
          steps < max_iterations};
}

}  // namespace pynmf
