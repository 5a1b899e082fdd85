#include "pynmf/dataset.hpp"

#include <cmath>
#include <limits>

#include "data/gaps.hpp"
#include "linalg/dense.hpp"
#include "linalg/sums.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

Survey survey_of(const Entries& entries, const Execution& execution) {
  return std::visit([&](const auto& x) { return survey(x, execution); }, entries);
}

// A broadcast row or column is read once.
Entries without_repeats(const Entries& weights) {
  if (!std::holds_alternative<Data>(weights)) return weights;
  return std::visit([&](auto x) { return Entries(distinct_part(x)); }, std::get<Data>(weights));
}

bool is_single(const Entries& values) {
  return !std::holds_alternative<View<const double>>(stored_values(values));
}

// Calls visit(X), for X = scale * data.
template <class Visit>
auto with_tiled(const Data& data, double scale, const Visit& visit) {
  return std::visit(
      [&]<class Input>(View<const Input> x) { return visit(Tiled<RealOf<Input>>(x, scale)); },
      data);
}

}  // namespace

Dataset::Dataset(Index rows, Index cols, bool single, const Survey& known)
    : layout_{
          rows, cols, unit_scale(known.maximum), planning_density(known.nonzeros, rows, cols),
          single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon()},
      maximum_(known.maximum) {
  require_that(rows > 0 && cols > 0, "X must have at least one row and one column");
}

Dataset::Dataset(Observations given, const Execution& execution) {
  require_that(std::abs(given.beta) <= 10, "beta must lie between -10 and 10");
  const auto shape = shape_of(given.values);
  std::vector<double> maxima;
  bool scattered = !given.masks.empty();
  for (const Entries& factor : given.weights) {
    require_that(shape_of(factor) == shape, "the weights must have the shape of X");
    const Entries distinct = without_repeats(factor);
    const Survey found = survey_of(distinct, execution);
    maxima.push_back(found.maximum);
    scattered |= shape_of(distinct) == shape && found.nonzeros < shape[0] * shape[1];
  }
  for (const SparseData& mask : given.masks) {
    require_that(shape_of(mask) == shape, "the mask must have the shape of X");
    survey(mask, execution);
  }
  Copy filled;
  if (const auto gaps = Gaps::of(given, execution))
    given.values = (filled = gaps->with_typical_values(execution)).values;
  const Survey found = survey_of(given.values, execution);
  *this = Dataset(shape[0], shape[1], is_single(given.values), found);
  observations_ = std::move(given), weight_maxima_ = std::move(maxima), copy_ = filled.memory;
  has_gaps_ = scattered;
}

Dataset Dataset::trusting(const Data& values, const Survey& known) {
  const auto [rows, cols] = shape_of(values);
  Dataset data(rows, cols, is_single(values), known);
  data.observations_.values = values;
  return data;
}

Dataset Dataset::as_plain() const {
  Dataset data = *this;
  data.observations_ = {.values = observations_.values, .budget = observations_.budget};
  data.weight_maxima_ = {}, data.has_gaps_ = false;
  return data;
}

Dataset Dataset::packed(bool transpose, const Execution& execution) const {
  Dataset data = *this;
  data.packed_ = source(transpose, execution)->twin(execution);
  return data;
}

std::shared_ptr<Source> Dataset::source(bool transpose, const Execution& execution) const {
  if (packed_ && packed_->layout.transposed == transpose) return packed_->twin(execution);
  if (const auto* x = std::get_if<SparseData>(&observations_.values))
    return sparse_source(*x, layout_.scale, transpose, execution);
  return dense_source(std::get<Data>(observations_.values), layout_.scale, transpose,
                      observations_.budget, layout_.density);
}

Matrix Dataset::project(Reals basis, const Execution& execution) const {
  const auto onto = [&](auto h) {
    if (const auto* x = std::get_if<SparseData>(&observations_.values)) {
      Buffer<double> room;
      return pynmf::project(*x, layout_.scale, rounded(h, room), execution);
    }
    return std::visit([&](auto x) { return Tiled<double>(x, layout_.scale).project(h, execution); },
                      std::get<Data>(observations_.values));
  };
  return std::visit(onto, basis);
}

Matrix Dataset::combine(View<const double> left, const Execution& execution) const {
  require_that(left.rows > 0 && left.cols == layout_.rows, "the coefficients do not fit X");
  if (const auto* x = std::get_if<SparseData>(&observations_.values)) {
    const SparseData transposed{x->cols, x->rows, !x->by_rows, x->starts, x->indices, x->values};
    return pynmf::project(transposed, layout_.scale, left, execution);
  }
  Matrix out(left.rows, layout_.cols);
  with_tiled(std::get<Data>(observations_.values), layout_.scale,
             [&](const auto& x) { x.combine(left, out.view(), execution); });
  return out;
}

double Dataset::squared_norm(const Execution& execution) const {
  if (maximum_ == 0) return 0;
  const Data values = stored_values(observations_.values);
  if (std::holds_alternative<Data>(observations_.values))
    return with_tiled(values, layout_.scale,
                      [&](const auto& x) { return x.squared_norm(execution); });
  // In double, because the residual's norm is what is left of this.
  return std::visit(
      [&](auto x) {
        return sum_of(x.cols, execution,
                      [&](Index i) { return std::pow(layout_.scale * x(0, i), 2); });
      },
      values);
}

double Dataset::residual_norm(View<const double> w, View<const double> h,
                              const Execution& execution) const {
  const double scale = layout_.scale;
  require_that(w.rows == layout_.rows && w.cols == h.rows && h.cols == layout_.cols && h.rows > 0,
               "the factors must have shapes (rows, rank) and (rank, columns)");
  if (const auto* dense = std::get_if<Data>(&observations_.values)) {
    const auto distance = [&](const auto& x) { return x.squared_distance(scale, w, h, execution); };
    return std::sqrt(with_tiled(*dense, scale, distance)) / scale;
  }
  // The residual is dense, so its square is expanded.
  std::vector<double> scales(h.rows);
  for (Index k = 0; k < h.rows; ++k)
    scales[k] = unit_scale(checked_maximum(h.block(k, 0, 1, h.cols), execution));
  const Matrix right = copied(h, execution, scales);
  for (double& own : scales) own = scale / own;
  const Matrix left = copied(w.transposed(), execution, scales);
  const Matrix cross = project(right.view(), execution),
               a = gram_of_rows<double>(left.view(), execution),
               b = gram_of_rows<double>(right.view(), execution);
  const double square = squared_norm(execution) -
                        2 * inner(left.data(), cross.data(), left.size()) +
                        inner(a.data(), b.data(), a.size());
  return std::sqrt(std::max(square, 0.0)) / scale;
}

}  // namespace pynmf
