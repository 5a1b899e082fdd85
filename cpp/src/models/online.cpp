#include "pynmf/online.hpp"

#include <algorithm>

#include "linalg/dense.hpp"
#include "penalty/coefficient_step.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {

Matrix absorb(const OnlineStep& step, View<double> sum, View<const double> basis, View<double> out,
              const Execution& execution) {
  const Index rank = basis.rows, cols = basis.cols;
  const auto fits = [&](View<const double> m) {
    return m.rows == rank && m.cols == cols && (m.col_stride == 1 || cols == 1);
  };
  require_that(rank > 0 && fits(basis) && fits(sum) && fits(out) && fits(step.past) &&
                   step.gram.rows == rank && step.gram.cols == rank &&
                   Index(step.keep.size()) == rank,
               "the sums do not fit the basis");
  Matrix gram(step.gram);
  for (Index k = 0; k < rank; ++k) gram(k, k) += step.anchor;

  // A panel stays in cache from the sums to the products. Those are added up in order.
  const Index width = tile_width<double> * std::max<Index>(1, 256 / rank);
  const Index panels = ceil_div(cols, width);
  Matrix parts(panels, 3 * rank), products(3, rank);
  const int threads = team_size(execution, panels, (2.0 * step.sweeps * rank + 40) * rank * cols);
  parallel_for(execution, panels, threads, [&](Index panel, int) {
    const Index first = panel * width, count = std::min(width, cols - first);
    Matrix targets(rank, count);
    for (Index k = 0; k < rank; ++k) {
      const double *const old = &basis(k, first), *const past = &step.past(k, first);
      double *const total = &sum(k, first), *const target = targets.row(k);
      const double keep = step.keep[k], offset = step.offset, anchor = step.anchor;
      parts(panel, 2 * rank + k) = inner(old, total, count);
      for (Index j = 0; j < count; ++j) {
        total[j] += keep * past[j];
        target[j] = total[j] - offset + anchor * old[j];
      }
      std::copy_n(old, count, &out(k, first));
    }
    descend(gram, targets.view(), out.block(0, first, rank, count), step.sweeps, 0, {1});
    for (Index k = 0; k < rank; ++k) {
      parts(panel, k) = inner(&out(k, first), &out(k, first), count);
      parts(panel, rank + k) = inner(&out(k, first), &basis(k, first), count);
    }
  });
  for (Index panel = 0; panel < panels; ++panel)
    for (Index i = 0; i < 3 * rank; ++i) products.data()[i] += parts(panel, i);
  return products;
}

}  // namespace pynmf
