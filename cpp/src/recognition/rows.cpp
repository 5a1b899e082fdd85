#include "pynmf/rows.hpp"

#include "linalg/dense.hpp"
#include "models/whole_image/arrays.hpp"
#include "pynmf/linalg.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::margin {
namespace {

constexpr double entry_flops = 30;  // The cost of an entry, in operations of a product.

template <class T>
void require_like(const Data& x, View<T> out) {
  require_that(out.rows == rows_of(x) && out.cols == cols_of(x) && out.rows > 0 && out.cols > 0,
               "x must not be empty, and the result must have its shape");
  require_that(out.col_stride == 1 || out.cols == 1, "the result must have contiguous rows");
}

}  // namespace

void unit_rows(const Data& x, View<double> out, const Execution& execution) {
  require_like(x, out);
  const auto& kernel = kernels<MarginKernels>();
  const Index m = out.cols, height = ceil_div(1 << 14, m), tasks = ceil_div(out.rows, height);
  const int threads = team_size(execution, tasks, entry_flops * out.rows * m);
  parallel_for(execution, tasks, threads, [&](Index task, int) {
    for (Index i = task * height; i < std::min(out.rows, (task + 1) * height); ++i) {
      double* const row = &out(i, 0);
      read_row(x, i, 0, m, row);
      double squares = kernel.inner(row, row, m);
      if (!(squares > 1e-280 && squares < 1e280)) {  // They left the range.
        const double peak = checked_peak<double>({row, 1, m}, "x");
        if (peak == 0) continue;
        for (Index j = 0; j < m; ++j) row[j] /= peak;
        squares = kernel.inner(row, row, m);
      }
      kernel.blend(1 / std::sqrt(squares), row, 0, row, row, m);
    }
  });
}

template <class T>
ClassMoments split_classes(const Data& x, double scale, std::span<const Index> labels,
                           View<T> residuals, const Execution& execution) {
  require_like(x, residuals);
  const Index n = residuals.rows, m = residuals.cols;
  require_that(std::ssize(labels) == n &&
                   std::ranges::all_of(labels, [&](Index c) { return 0 <= c && c < n; }),
               "labels must number the class of each sample from 0");
  std::vector<double> counts(std::ranges::max(labels) + 1);
  for (const Index c : labels) ++counts[c];
  ClassMoments found{Matrix(std::ssize(counts), m), Matrix(1, m)};

  constexpr Index most = 256;  // Columns in a task.
  const int threads = team_size(execution, ceil_div(m, most), entry_flops * n * m);
  parallel_for(execution, ceil_div(m, most), threads, [&](Index task, int thread) {
    const Index first = task * most, size = std::min(most, m - first);
    double row[most], squares[most] = {};
    const auto for_each_row = [&](const auto& body) {
      for (Index i = 0; i < n; ++i) {
        if (thread == 0 && i % 4096 == 4095) execution.poll();
        read_row(x, i, first, size, row);
        body(i, &found.means(labels[i], first));
      }
    };
    for_each_row([&](Index i, double* mean) {
      kernels<MarginKernels>().blend(1, mean, scale / counts[labels[i]], row, mean, size);
    });
    for_each_row([&](Index i, const double* mean) {
      T* const out = &residuals(i, first);
      for (Index j = 0; j < size; ++j) {
        const double residual = scale * row[j] - mean[j];
        squares[j] += residual * residual;
        out[j] = T(residual);
      }
    });
    for (Index j = 0; j < size; ++j) found.variances(0, first + j) = squares[j] / n;
  });
  require_moderate(found.means.view(), "scale * x");
  return found;
}

template ClassMoments split_classes(const Data&, double, std::span<const Index>, View<float>,
                                    const Execution&);
template ClassMoments split_classes(const Data&, double, std::span<const Index>, View<double>,
                                    const Execution&);

}  // namespace pynmf::margin

pynmf::Matrix pynmf::shifted_gram_inverse(const Data& a, const Execution& execution) {
  require_that(margin::rows_of(a) > 0 && margin::cols_of(a) > 0, "a is empty");
  require_that(margin::peak_of(a, "a") <= 1e12, "a must be under 1e12");
  Matrix gram = gram_of_rows(a, execution);
  for (Index j = 0; j < gram.rows(); ++j) gram(j, j) += 1;
  return inverse(std::move(gram), execution);
}
