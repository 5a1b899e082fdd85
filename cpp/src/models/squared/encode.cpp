#include "models/squared/encode.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/products.hpp"
#include "fit/acceleration.hpp"
#include "linalg/dense.hpp"
#include "penalty/frame_sweep.hpp"
#include "penalty/splitting.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// Lowers J from the given W, until a round gains less than `tolerance` of what all have gained, or
// of a hundredth of |WH|^2.
void smooth(Matrix& w, const Matrix& cross, const Matrix& gram, const CoefficientStep& step,
            double tolerance, const Execution& execution) {
  FrameSweep frames(step, cross, gram, execution);
  const bool light = step.is_light(gram);
  const double ceiling = 1e-2 * inner(w.data(), cross.data(), w.size());
  double gained = 0;
  const auto is_small = [&](double gain) {
    return gain <= tolerance * std::min(gained += gain, ceiling);
  };
  const auto sweep = [&](Matrix& x) {
    light ? frames.run(x, 2) : step.descend(x, cross, gram, 1, execution);
  };
  const auto slope = [&](const Matrix& x) { return frames.slope(x); };
  const auto rho =
      light ? Splitting::best_rho(*step.precision, step.weight, gram, execution) : std::nullopt;
  if (rho) {
    Splitting(*step.precision, step.weight, *rho, w, cross, {gram.data(), 1, gram.size()},
              execution)
        .improve(w, sweep, slope, 300, is_small);
  }
  accelerate_sweeps(w, sweep, slope, rho ? 100 : 400, is_small);
}

}  // namespace

template <class T>
Directions::Directions(View<const T> basis, const Execution& execution, bool copy)
    : lengths(basis.rows) {
  require_that(basis.rows > 0, "the basis must have at least one row");
  std::vector<double> scales(basis.rows);
  for (Index k = 0; k < basis.rows; ++k) {
    scales[k] = unit_scale(survey(basis.block(k, 0, 1, basis.cols), execution, k).maximum);
    copy |= scales[k] < 1e-6 || scales[k] > 1e6;
  }
  if (copy) {
    unit = Matrix(basis);
    scale_rows(unit, scales);
  }
  gram =
      copy ? gram_of_rows(std::as_const(unit).view(), execution) : gram_of_rows(basis, execution);
  for (Index k = 0; k < basis.rows; ++k) {
    const double length = std::sqrt(gram(k, k));
    lengths[k] = copy ? length / scales[k] : length;
    scales[k] = length > 0 ? 1 / length : 0;
  }
  scale_rows(unit, scales);
  for (Index k = 0; k < basis.rows; ++k)
    for (Index j = 0; j < basis.rows; ++j) gram(k, j) *= scales[k] * scales[j];
}

template Directions::Directions(View<const float>, const Execution&, bool);
template Directions::Directions(View<const double>, const Execution&, bool);

template <class T>
void solve_coefficients(View<double> cross, double scale, const Directions& basis,
                        const Penalty& penalty, bool invariant, View<T> out,
                        const Execution& execution) {
  const Index rank = cross.rows;
  check_penalty(penalty, cross.cols);
  require_that(rank == basis.gram.rows() && out.rows == cross.cols && out.cols == rank,
               "the projection does not fit the basis");

  // The unknowns are u_k = w_k / back_k, for a basis whose rows have the lengths `sizes`.
  const bool raw = basis.unit.empty(), unit_rows = invariant && !(raw && penalty.precision.empty());
  std::vector<double> back(rank), sizes = unit_rows ? std::vector<double>(rank, 1) : basis.lengths;
  Matrix gram = basis.gram;
  for (Index k = 0; k < rank; ++k) {
    const double length = basis.lengths[k];
    if (length == 0) continue;
    back[k] = sizes[k] / length / scale;
    gram(k, k) += penalty.coefficients.l2 / length / length;
    for (Index j = 0; j < rank; ++j) gram(k, j) *= sizes[k] * sizes[j];
    const double offset = penalty.coefficients.l1 * scale / length;
    const double factor = raw ? sizes[k] / length : sizes[k], shift = sizes[k] * offset;
    if (factor != 1 || shift > 0)
      for (Index t = 0; t < cross.cols; ++t) cross(k, t) = factor * cross(k, t) - shift;
  }

  const CoefficientStep step{.precision = &penalty.precision,
                             .weight = std::min(penalty.weight, heaviest_weight)};
  Matrix smoothed(step.separable() ? 0 : rank, cross.cols);
  const View<double> u = step.separable() ? cross : smoothed.view();
  Nnls(gram).solve(cross, u, execution);
  if (!step.separable())
    smooth(smoothed, Matrix(cross), gram, step, sizeof(T) == 4 ? 1e-7 : 1e-17, execution);
  const View<double> solved = smoothed.empty() ? u : smoothed.view();
  for_each_range(execution, out.rows, 32.0 * rank, [&](Index first, Index last) {
    for (Index t = first; t < last; ++t)
      for (Index k = 0; k < rank; ++k) out(t, k) = T(back[k] * solved(k, t));
  });
}

template void solve_coefficients(View<double>, double, const Directions&, const Penalty&, bool,
                                 View<float>, const Execution&);
template void solve_coefficients(View<double>, double, const Directions&, const Penalty&, bool,
                                 View<double>, const Execution&);

template <class T>
void encode(const Data& data, double scale, View<const T> basis, const Penalty& penalty,
            View<T> out, const Execution& execution) {
  const Directions directions(basis, execution, false);
  Matrix cross = directions.unit.empty() ? project(data, scale, basis, execution)
                                         : project(data, scale, directions.unit.view(), execution);
  solve_coefficients(cross.view(), scale, directions, penalty, true, out, execution);
}

template void encode(const Data&, double, View<const float>, const Penalty&, View<float>,
                     const Execution&);
template void encode(const Data&, double, View<const double>, const Penalty&, View<double>,
                     const Execution&);

Matrix encode(const Data& data, View<const double> basis, const Penalty& penalty,
              const Execution& execution) {
  const double scale = unit_scale(checked_maximum(data, execution));
  Matrix coefficients(std::visit([](auto x) { return x.rows; }, data), basis.rows);
  encode(data, scale, basis, penalty, coefficients.view(), execution);
  return coefficients;
}

}  // namespace pynmf
