#include "linalg/spans.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linalg/dense.hpp"

namespace pynmf {

// Gram-Schmidt. What is left of a row that the others nearly span is rounding, and may lie in their
// span again. So a row is done only when a round leaves most of it.
void orthonormalize(Matrix& rows, const Execution& execution) {
  const Index size = rows.cols();
  std::vector<double> overlaps(rows.rows()), explained(size);
  for (Index k = 0; k < rows.rows(); ++k) {
    execution.poll();
    double* const row = rows.row(k);
    double before = std::sqrt(inner(row, row, size));
    for (int round = 1; before > 0; ++round) {
      for (Index j = 0; j < k; ++j) overlaps[j] = inner(rows.row(j), row, size);
      kernels<TileKernels<double>>().combine(overlaps.data(), rows.view().block(0, 0, k, size),
                                             explained.data());
      for (Index i = 0; i < size; ++i) row[i] -= explained[i];
      const double length = std::sqrt(inner(row, row, size));
      const bool done = length > 0.7 * before, kept = done || (length > 0 && round < 4);
      for (Index i = 0; i < size; ++i) row[i] *= kept ? 1 / length : 0;
      before = kept && !done;
    }
  }
}

// Jacobi rotations make the rows orthogonal, which leaves each as an eigenvector times its
// eigenvalue.
Matrix eigenvectors(Matrix gram, Index count, const Execution& execution) {
  const Index size = gram.rows();
  const auto dot = [&](Index i, Index j) { return inner(gram.row(i), gram.row(j), size); };
  std::vector<double> squares(size);
  for (Index k = 0; k < size; ++k) squares[k] = dot(k, k);
  for (Index sweep = 0, rotations = 1; sweep < 30 && std::exchange(rotations, 0); ++sweep) {
    for (Index i = 0; i < size; ++i, execution.poll()) {
      for (Index j = i + 1; j < size; ++j) {
        const double overlap = dot(i, j);
        if (overlap * overlap <= 1e-20 * squares[i] * squares[j]) continue;
        const double angle = std::atan2(2 * overlap, squares[i] - squares[j]) / 2;
        const double c = std::cos(angle), s = std::sin(angle);
        double *const a = gram.row(i), *const b = gram.row(j);
        for (Index n = 0; n < size; ++n)
          b[n] = c * b[n] - s * std::exchange(a[n], c * a[n] + s * b[n]);
        squares[i] = dot(i, i), squares[j] = dot(j, j), ++rotations;
      }
    }
  }
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index k) { return squares[k]; });
  Matrix vectors(count, size);
  for (Index k = 0; k < count; ++k) std::copy_n(gram.row(order[k]), size, vectors.row(k));
  orthonormalize(vectors, execution);
  return vectors;
}

}  // namespace pynmf
