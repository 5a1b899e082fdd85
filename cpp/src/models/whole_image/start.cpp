#include "models/whole_image/start.hpp"

#include <numeric>

#include "fit/random.hpp"
#include "linalg/dense.hpp"
#include "models/whole_image/arrays.hpp"
#include "pynmf/linalg.hpp"
#include "pynmf/nmf.hpp"

namespace pynmf::margin {
namespace {

// Nonnegative rows that span what the orthogonal `rows` span, or nearly.
//
// Adding enough of one positive vector to each of the others makes them nonnegative. If the span
// holds such a vector, as it usually does for nonnegative data, no factorisation fits better.
Matrix shifted(Matrix rows, const Execution& execution) {
  const Index rank = rows.rows(), n = rows.cols();
  std::vector<double> scales(rank), sums(rank);
  for (Index k = 0; k < rank; ++k) {
    double sum = 0, squares = 0, cubes = 0;
    for (const double x : std::span(rows.row(k), n)) sum += x, squares += x * x, cubes += x * x * x;
    // The short tail needs the smaller shift.
    scales[k] = squares > 0 ? std::copysign(1 / std::sqrt(squares), cubes) : 0;
    sums[k] = scales[k] * sum;
  }
  scale_rows(rows, scales);
  Matrix positive = multiply({sums.data(), 1, rank}, rows.view(), execution);
  Index replaced =
      std::ranges::max_element(sums, {}, [](double x) { return std::abs(x); }) - sums.begin();
  if (const auto [least, most] = std::ranges::minmax(std::span(positive.data(), n));
      least <= 1e-3 * most)
    positive = Matrix(1, n, 1), replaced = rank - 1;
  scale(positive, 1 / std::sqrt(inner(positive, positive)));
  for (Index k = 0; k < rank; ++k) {
    double shift = -HUGE_VAL;
    for (Index i = 0; i < n; ++i) shift = std::max(shift, -rows(k, i) / positive(0, i));
    for (Index i = 0; i < n; ++i)
      rows(k, i) = k == replaced ? positive(0, i) : rows(k, i) + shift * positive(0, i);
  }
  return rows;
}

}  // namespace

std::array<Matrix, 2> unpenalised_factors(const Data& x, Index rank, bool signed_basis,
                                          std::uint64_t seed, const Execution& execution) {
  require_that(rank >= 1, "the rank must be at least 1");
  if (!signed_basis) {
    Solver plain(x, {.rank = rank, .tol = 1e-3}, execution);
    plain.start(seed, execution);
    plain.advance(10, execution);
    return {plain.coefficients(), plain.basis()};
  }
  const Index n = rows_of(x), m = cols_of(x);
  if (Random random(seed); seed || rank > std::min(n, m))
    return {random.matrix(n, rank), random.matrix(rank, m)};
  const auto [left, right] =
      leading_singular_pairs(Dataset::trusting(x, {peak_of(x, "x"), n * m}), rank, 0, execution);
  const Matrix codes = shifted(left, execution);
  // The basis that fits left' right best.
  const Matrix gram = gram_of_rows(codes.view(), execution);
  const Matrix overlaps = multiply(codes.view(), left.view().transposed(), execution);
  const Matrix mix =
      multiply(safe_inverse(gram, 1e-12, execution).view(), overlaps.view(), execution);
  return {transpose(codes), multiply(mix.view(), right.view(), execution)};
}

}  // namespace pynmf::margin
