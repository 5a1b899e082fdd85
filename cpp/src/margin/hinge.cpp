#include "margin/hinge.hpp"

#include <algorithm>

#include "linalg/dense.hpp"
#include "margin/arrays.hpp"

namespace pynmf {
namespace margin {
namespace {

Matrix without_intercepts(Matrix weights) {
  for (Index c = 0; c < weights.rows(); ++c) weights(c, weights.cols() - 1) = 0;
  return weights;
}

// inv(ZZ' / n + ridge), where the last row of Z is ones and has no ridge.
Matrix preconditioner(const Matrix& extended, double ridge, const Execution& execution) {
  Matrix gram = gram_of_rows(extended.view(), execution);
  scale(gram, 1.0 / extended.cols());
  for (Index j = 0; j + 1 < gram.rows(); ++j) gram(j, j) += ridge + 1e-10 * gram(j, j);
  return inverse(std::move(gram));
}

}  // namespace

Hinge::Hinge(std::vector<Index> labels, double ridge) : labels_(std::move(labels)), ridge_(ridge) {
  require_that(ridge >= 1e-12 && ridge <= 1e12, "ridge must be from 1e-12 to 1e12");
  require_that(!labels_.empty(), "labels is empty");
  const auto [least, most] = std::ranges::minmax(labels_);
  require_that(least >= 0 && most < std::ssize(labels_) && least < most,
               "labels must number two or more classes from 0");
  classes_ = most + 1;
}

void Hinge::reset(Index features) { weights_ = Matrix(classes_, features + 1); }

Matrix Hinge::score_gaps(const Matrix& weights, const Matrix& features, double offset,
                         const Execution& execution) const {
  const Index rank = features.rows(), n = features.cols();
  Matrix gaps = multiply(weights.view().block(0, 0, classes_, rank), features.view(), execution);
  std::vector<double> shifts(n);
  for (Index i = 0; i < n; ++i)
    shifts[i] = offset - gaps(labels_[i], i) - weights(labels_[i], rank);
  for (Index c = 0; c < classes_; ++c) {
    const double intercept = weights(c, rank);
    double* const row = gaps.row(c);
    for (Index i = 0; i < n; ++i) row[i] += intercept + shifts[i];
  }
  for (Index i = 0; i < n; ++i) gaps(labels_[i], i) = 0;
  return gaps;
}

Matrix Hinge::margins(const Matrix& features, const Execution& execution) const {
  return score_gaps(weights_, features, 1, execution);
}

double Hinge::value(const Matrix& margins) const {
  const Matrix slopes = without_intercepts(weights_);
  const auto sums =
      kernels<MarginKernels>().hinge(margins.data(), margins.data(), 0, margins.size());
  return ridge_ * inner(slopes, slopes) + sums.value / margins.cols();
}

Matrix Hinge::score_gradient(const Matrix& margins) const {
  Matrix gradient(classes_, margins.cols());
  kernels<MarginKernels>().positive_part(2.0 / margins.cols(), margins.data(), gradient.data(),
                                         gradient.size());
  const std::vector<double> minus_ones(classes_, -1);
  std::vector<double> own(margins.cols());
  kernels<TileKernels<double>>().combine(minus_ones.data(), gradient.view(), own.data());
  for (Index i = 0; i < margins.cols(); ++i) gradient(labels_[i], i) = own[i];
  return gradient;
}

Matrix Hinge::gradient(const Matrix& margins, const Execution& execution) const {
  const auto slopes = weights_.view().block(0, 0, classes_, weights_.cols() - 1);
  return multiply(slopes.transposed(), score_gradient(margins).view(), execution);
}

// The objective along a line is convex and piecewise quadratic: Newton's method, in a bracket.
// Returns 0 if no step lowers it.
double Hinge::line_search(const Matrix& margins, const Matrix& change,
                          const Matrix& direction) const {
  const Matrix slopes = without_intercepts(direction);
  const double n = double(margins.cols());
  const double linear = 2 * ridge_ * inner(slopes, weights_),
               square = ridge_ * inner(slopes, slopes);
  const auto at = [&](double t) -> Parabola {
    const Parabola sums =
        kernels<MarginKernels>().hinge(margins.data(), change.data(), t, margins.size());
    return {sums.value / n + t * (linear + t * square), sums.slope / n + linear + 2 * t * square,
            sums.curvature / n + 2 * square};
  };
  const Parabola origin = at(0);
  if (!(origin.slope < 0)) return 0;
  Parabola point = origin;
  double t = 0, low = 0, high = HUGE_VAL;
  for (int round = 0; round < 30; ++round) {
    t -= point.slope / point.curvature;
    if (!(low < t && t < high)) t = high < HUGE_VAL ? (low + high) / 2 : low;
    point = at(t);
    if (point.value <= origin.value && std::abs(point.slope) <= -0.05 * origin.slope) return t;
    (point.slope < 0 ? low : high) = t;
  }
  return low;
}

MarginFit Hinge::fit(const Matrix& features, Matrix& margins, int max_iterations, double tolerance,
                     const Execution& execution) {
  Matrix extended(features.rows() + 1, features.cols(), 1);
  std::copy_n(features.data(), features.size(), extended.data());
  const Matrix metric = preconditioner(extended, ridge_, execution),
               by_sample = transpose(extended);

  Matrix direction(classes_, extended.rows()), last_gradient = direction;
  double last_length = HUGE_VAL;
  int iteration = 0;
  for (; iteration < max_iterations; ++iteration) {
    Matrix gradient = multiply(score_gradient(margins).view(), by_sample.view(), execution);
    blend(1, gradient, 2 * ridge_, without_intercepts(weights_));
    const Matrix steepest = multiply(gradient.view(), metric.view(), execution);
    const double length = inner(gradient, steepest);
    if (!(length > tolerance * tolerance)) break;

    double keep = std::max(0.0, (length - inner(last_gradient, steepest)) / last_length);
    if (keep * inner(gradient, direction) > length / 2) keep = 0;  // It would barely descend.
    blend(keep, direction, -1, steepest);                          // Polak-Ribiere.
    const Matrix change = score_gaps(direction, features, 0, execution);
    const double step = line_search(margins, change, direction);
    if (step == 0) break;
    blend(1, weights_, step, direction);
    blend(1, margins, step, change);
    last_gradient = std::move(gradient);
    last_length = length;
  }
  return {weights_, value(margins), iteration, iteration < max_iterations};
}

}  // namespace margin

MarginFit fit_margin(View<const double> features, const std::vector<Index>& labels, double ridge,
                     int max_iterations, double tolerance, const Execution& execution) {
  require_that(features.cols > 0 && features.rows == std::ssize(labels),
               "features must have a row for each label, and a column at least");
  margin::require_moderate(features, "features");
  margin::Hinge hinge(labels, ridge);
  hinge.reset(features.cols);
  const Matrix columns(features.transposed());
  Matrix margins = hinge.margins(columns, execution);
  return hinge.fit(columns, margins, max_iterations, tolerance, execution);
}

}  // namespace pynmf
