#include "alignment/floats.hpp"

#include <algorithm>
#include <cmath>

#include "fit/random.hpp"
#include "linalg/dense.hpp"
#include "linalg/spans.hpp"
#include "linalg/sums.hpp"

namespace pynmf::alignment {
namespace {

constexpr double soft_length = 0.5;  // Squared, as a share of the mean.
constexpr Index spare_directions = 4;
constexpr int subspace_rounds = 2;

// Weighs the rows around each by gaussian(offset) * shape(offset). The ends are mirrors.
template <class Shape>
Floats filtered(View<const float> rows, double width, const Shape& shape) {
  const Index reach = Index(4 * width + 0.5), period = 2 * rows.rows;
  std::vector<double> bell;
  for (Index k = -reach; k <= reach; ++k) bell.push_back(std::exp(-0.5 * k * k / (width * width)));
  const double total = sum_of(std::ssize(bell), [&](Index k) { return bell[k]; });
  const auto mirrored = [&](Index t) {
    t = (t % period + period) % period;
    return &rows(std::min(t, period - 1 - t), 0);
  };
  Floats result(rows.rows, rows.cols);
  for (Index t = 0; t < rows.rows; ++t) {
    float* const out = result.row(t).data();
    // Opposite rows go together, so that the slope of a constant is exactly zero.
    for (Index k = 0; k <= reach; ++k) {
      const float weight = float(bell[reach + k] / total * shape(k) / (k ? 1 : 2));
      const float sign = shape(-k) == shape(k) ? 1 : -1;
      const float *const later = mirrored(t + k), *const earlier = mirrored(t - k);
      for (Index j = 0; j < rows.cols; ++j) out[j] += weight * (later[j] + sign * earlier[j]);
    }
  }
  return result;
}

}  // namespace

double dot(std::span<const float> a, std::span<const float> b) {
  return sum_of(std::ssize(a), [&](Index i) { return double(a[i]) * b[i]; });
}

double mean(std::span<const float> values) {
  return sum_of(std::ssize(values), [&](Index i) { return values[i]; }) / values.size();
}

std::vector<float> squared_lengths(const Floats& rows) {
  std::vector<float> result(rows.rows());
  for (Index t = 0; t < rows.rows(); ++t) result[t] = float(squared_length(rows.row(t)));
  return result;
}

Floats product(View<const float> a, View<const float> b, const Execution& execution) {
  Floats result(a.rows, b.cols);
  multiply(a, b, result.view(), execution);
  return result;
}

Floats mean_row(const Floats& rows, const Execution& execution) {
  return product(Floats(1, rows.rows(), 1.0f / rows.rows()), rows, execution);
}

Floats times(Floats rows, double factor) {
  for (float& value : rows.all()) value *= float(factor);
  return rows;
}

Floats times_columns(Floats rows, std::span<const float> factors) {
  for (Index t = 0; t < rows.rows(); ++t)
    for (Index k = 0; k < rows.cols(); ++k) rows(t, k) *= factors[k];
  return rows;
}

Floats centred(Floats rows, std::span<const float> weights) {
  // From the first row, so that a constant column becomes exactly zero.
  const Floats first(rows.view().block(0, 0, 1, rows.cols()));
  Floats middle(1, rows.cols());
  for (Index t = 0; t < rows.rows(); ++t) {
    const float weight = weights.empty() ? 1.0f / rows.rows() : weights[t];
    for (Index k = 0; k < rows.cols(); ++k) middle(0, k) += weight * (rows(t, k) -= first(0, k));
  }
  for (Index t = 0; t < rows.rows(); ++t)
    for (Index k = 0; k < rows.cols(); ++k) rows(t, k) -= middle(0, k);
  return rows;
}

Floats scaled(Floats rows) {
  const double size = std::sqrt(squared_length(rows.all()) / rows.rows() + tiny * tiny);
  return times(std::move(rows), 1 / size);
}

Floats softly_unit(Floats rows) {
  rows = scaled(std::move(rows));
  for (Index t = 0; t < rows.rows(); ++t) {
    const float factor = float(1 / std::sqrt(squared_length(rows.row(t)) + soft_length));
    for (float& value : rows.row(t)) value *= factor;
  }
  return rows;
}

Floats smoothed(View<const float> rows, double width) {
  return filtered(rows, width, [](Index) { return 1.0; });
}

Floats slope(View<const float> rows, double width) {
  return filtered(rows, width, [=](Index offset) { return offset / (width * width); });
}

Floats likeness_of(const Floats& rows, const Floats& others, double reach,
                   const Execution& execution) {
  Floats cells = product(rows, others.transposed(), execution);
  const std::vector<float> own = squared_lengths(rows), other = squared_lengths(others);
  for (Index i = 0; i < rows.rows(); ++i)
    for (Index j = 0; j < others.rows(); ++j)
      cells(i, j) = std::max(own[i] + other[j] - 2 * cells(i, j), 0.0f);
  const float unit = float(1 / (reach * reach * (mean(cells.all()) + tiny)));
  for (float& cell : cells.all()) cell = std::sqrt(cell * unit);
  for (float& cell : cells.all()) cell = std::exp(-cell);
  return cells;
}

Floats Components::weighted(double power) const {
  std::vector<float> factors = values;
  for (float& factor : factors) factor = float(std::pow(factor, power));
  return times_columns(vectors, factors);
}

Components leading_components(const Floats& rows, Index rank, const Execution& execution) {
  const Index side = std::min(rows.rows(), rows.cols());
  rank = std::min(rank, side);
  const Matrix probes = Random(0).matrix(std::min(rank + spare_directions, side), rows.rows(), -1);
  Floats directions(probes.view());
  for (int round = 0; round < subspace_rounds; ++round) {
    Matrix span(product(product(directions, rows, execution), rows.transposed(), execution).view());
    // This keeps the directions independent where the rows span fewer.
    for (Index i = 0; i < span.size(); ++i) span.data()[i] += 1e-9 * probes.data()[i];
    orthonormalize(span, execution);
    directions = Floats(span.view());
  }
  const Floats projected = product(directions, rows, execution);
  const Floats turn(
      eigenvectors(gram_of_rows(projected.view(), execution), rank, execution).view());
  Components result{Floats(product(turn, directions, execution).transposed()),
                    {},
                    product(turn, projected, execution)};
  for (Index k = 0; k < rank; ++k) {
    const float value = float(std::sqrt(squared_length(result.axes.row(k))));
    result.values.push_back(value);
    for (float& entry : result.axes.row(k)) entry = value > 0 ? entry / value : 0;
  }
  return result;
}

}  // namespace pynmf::alignment
