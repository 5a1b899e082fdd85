#include "linalg/elementwise.hpp"

#include <span>

namespace pynmf {

Matrix zeros(Index rows, Index cols, const Execution& execution) {
  Matrix out = Matrix::uninitialized(rows, cols);
  for_each_range(execution, out.size(), memory_flops, [&](Index first, Index last) {
    std::fill_n(out.data() + first, last - first, 0);
  });
  return out;
}

Matrix copied(View<const double> matrix, const Execution& execution,
              const std::vector<double>& scales) {
  Matrix out = Matrix::uninitialized(matrix.rows, matrix.cols);
  for_each_run(out.rows(), out.cols(), execution, [&](Index k, Index first, Index last) {
    const double scale = scales.empty() ? 1 : scales[k], *const from = &matrix(k, 0);
    double* const to = out.row(k);
    for (Index j = first, stride = matrix.col_stride; j < last; ++j)
      to[j] = scale * from[j * stride];
  });
  return out;
}

void scale_rows(Matrix& matrix, const std::vector<double>& scales, const Execution& execution) {
  for_each_run(matrix.rows(), matrix.cols(), execution, [&](Index k, Index first, Index last) {
    const double scale = scales[k];
    for (double& value : std::span(matrix.row(k) + first, last - first)) value *= scale;
  });
}

}  // namespace pynmf
