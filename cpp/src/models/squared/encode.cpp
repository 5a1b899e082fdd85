#include "models/squared/encode.hpp"

#include <cmath>

#include "penalty/coefficient_step.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// A basis, as the lengths of its rows and the Gram matrix of their directions.
struct Directions {
  template <class T>
  Directions(View<const T> basis, const Execution& execution) : lengths(basis.rows) {
    std::vector<double> scales(basis.rows);
    bool copy = false;
    for (Index k = 0; k < basis.rows; ++k) {
      scales[k] = unit_scale(survey(basis.block(k, 0, 1, basis.cols), execution, k).maximum);
      copy |= scales[k] < 1e-6 || scales[k] > 1e6;
    }
    if (copy) scale_rows(unit = Matrix(basis), scales);
    gram = copy ? gram_of_rows<double>(unit.view(), execution) : gram_of_rows(basis, execution);
    for (Index k = 0; k < basis.rows; ++k) {
      const double length = std::sqrt(gram(k, k));
      lengths[k] = copy ? length / scales[k] : length;
      scales[k] = length > 0 ? 1 / length : 0;
    }
    scale_rows(unit, scales);
    for (Index k = 0; k < basis.rows; ++k)
      for (Index j = 0; j < basis.rows; ++j) gram(k, j) *= scales[k] * scales[j];
  }

  std::vector<double> lengths;
  Matrix unit, gram;  // `unit` is left empty where the basis itself is safe to project on.
};

std::vector<double> frame_lengths(const Dataset& data, const Execution& execution) {
  const BasisStep step{
      .rule = BasisStep::Rule::assign, .left = Matrix(1, data.layout().rows), .want_norms = true};
  std::vector<double> norms = data.source(false, execution)->pass(step, execution).norms;
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

}  // namespace

Matrix least_squares(const Dataset& data, Reals given, const Penalty& penalty, Method method,
                     const Matrix& last, const Execution& execution) {
  Directions basis = std::visit([&](auto h) { return Directions(h, execution); }, given);
  const bool raw = basis.unit.empty();
  Matrix cross = data.project(raw ? given : basis.unit.view(), execution), &gram = basis.gram;
  const Index rank = cross.rows(), frames = cross.cols();
  const double scale = data.layout().scale;

  // The unknowns are u_k = w_k / back_k, for a basis whose rows have the lengths `sizes`. The
  // published penalty lacks the lengths of the basis, so there they stay as they are.
  const bool unit_rows =
      method != Method::published && (!raw || !penalty.precision.empty() || penalty.extra);
  std::vector<double> back(rank), sizes = unit_rows ? std::vector<double>(rank, 1) : basis.lengths;
  for (Index k = 0; k < rank; ++k) {
    const double length = basis.lengths[k];
    if (length == 0) continue;
    back[k] = sizes[k] / length / scale;
    gram(k, k) += penalty.coefficients.l2 / length / length;
    for (Index j = 0; j < rank; ++j) gram(k, j) *= sizes[k] * sizes[j];
    const double offset = penalty.coefficients.l1 * scale / length;
    const double factor = raw ? sizes[k] / length : sizes[k], shift = sizes[k] * offset;
    if (factor != 1 || shift > 0)
      for (Index t = 0; t < frames; ++t) cross(k, t) = factor * cross(k, t) - shift;
  }

  CoefficientStep step{.precision = &penalty.precision,
                       .weight = std::min(penalty.weight, heaviest_weight),
                       .extra = penalty.extra.get()};
  if (step.extra) step.sizes = frame_lengths(data, execution);
  Matrix known(step.smooths() ? last.view().transposed() : View<const double>());
  for (Index k = 0; k < known.rows(); ++k)
    for (Index t = 0; t < frames; ++t) known(k, t) = back[k] > 0 ? known(k, t) / back[k] : 0;
  const Matrix u =
      step.solve(std::move(cross), gram, known, data.single() ? 1e-7 : 1e-17, execution);
  Matrix w = Matrix::uninitialized(frames, rank);
  for_each_range(execution, frames, 32.0 * rank, [&](Index first, Index last) {
    for (Index t = first; t < last; ++t)
      for (Index k = 0; k < rank; ++k) w(t, k) = back[k] * u(k, t);
  });
  return w;
}

}  // namespace pynmf
