#include "fit/check.hpp"

#include <cmath>

#include "runtime/check.hpp"

namespace pynmf {

void check_model(const Penalty& penalty, Method method, Index rank, Index frames, bool plain) {
  const bool smooths = !penalty.precision.empty(), published = method == Method::published;
  require_that(rank >= 1, "the rank must be at least 1");
  for (const double weight : {penalty.weight, penalty.gaps.weight, penalty.coefficients.l1,
                              penalty.coefficients.l2, penalty.basis.l1, penalty.basis.l2})
    require_that(nonnegative(weight), "the weights of penalties must be finite and nonnegative");
  require_that(!smooths || penalty.precision.size() == frames,
               "the precision matrix or graph must have one row for each row of X");
  require_that(
      !penalty.shrinks() || !(smooths || penalty.extra),
      "smoothness, a graph and sparsity are scale-free, and cannot be combined with the l1 "
      "or l2 shrinkage of alpha_W and alpha_H");
  require_that(
      !published || plain,
      "formulation='published' has only the squared loss, with no missing values or weights");
  require_that(!published || !(penalty.shrinks() || penalty.extra),
               "formulation='published' has no sparsity, and no l1 or l2 penalty");
  require_that(plain || !smooths || penalty.weight == 0 || double(rank) * rank * frames <= 0x1p28,
               "with weights or a beta loss, a smoothness or graph penalty needs rank^2 times "
               "the rows to be at most 2^28: lower the rank, or fit fewer rows");
}

void check_options(const Options& options, Index frames, bool plain) {
  check_model(options.penalty, options.method, options.rank, frames, plain);
  require_that(options.fixed >= 0 && options.fixed <= options.rank,
               "more components are fixed than the rank");
  require_that(options.method != Method::published || !options.fixed,
               "formulation='published' has no fixed components");
  require_that(nonnegative(options.gap_prior), "gap_prior must be finite and nonnegative");
  require_that(nonnegative(options.tol), "tol must be finite and nonnegative");
}

}  // namespace pynmf
