#include "penalty/splitting.hpp"

#include <algorithm>
#include <cmath>

#include "fit/update_rules.hpp"
#include "linalg/dense.hpp"
#include "linalg/sums.hpp"
#include "penalty/chain_kernels.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

double mean_diagonal(const Matrix& gram) {
  return sum_of(gram.rows(), [&](Index k) { return gram(k, k); }) / gram.rows();
}

Matrix ridged_inverse(Matrix gram, double ridge, const Execution& execution) {
  for (Index k = 0; k < gram.rows(); ++k) gram(k, k) += ridge;
  return inverse(std::move(gram), execution);
}

}  // namespace

std::optional<double> Splitting::best_rho(const Precision& precision, double weight,
                                          const Matrix& gram, const Execution& execution) {
  const double size = mean_diagonal(gram), stiffness = weight * precision.stiffness_;
  if (!(size > 1e-100 && size < 1e100 && stiffness <= 8 * size)) return {};
  // The harmonic mean of the eigenvalues, which the small ones decide.
  const double weak = 1 / mean_diagonal(ridged_inverse(gram, 1e-4 * size, execution));
  if (!(weak < size * gram.rows() / 32)) return {};  // Low ranks sweep quickly.
  // Midway between the weak curvatures of the data's part, and the strong ones of the penalty's.
  return 1.2 * std::sqrt(weak * std::max(stiffness, weak));
}

Splitting::Splitting(const Precision& precision, double weight, double rho, const Matrix& w,
                     const Matrix& cross, View<const double> grams, const Execution& execution)
    : precision_(precision),
      execution_(execution),
      rank_(w.rows()),
      rho_(rho),
      weight_(weight / rho_),
      mix_(rank_ * grams.rows, ceil_div(rank_, 8) * 8),
      cross_(w.cols(), mix_.cols()),
      w_(cross_),
      target_(cross_),
      reflected_(cross_),
      answer_(cross_) {
  const int threads = team_size(execution, grams.rows, 16.0 * mix_.size() * rank_);
  const Execution alone{1}, &each = grams.rows == 1 ? execution : alone;
  parallel_for(execution, grams.rows, threads, [&](Index t, int) {
    const View<const double> gram{&grams(t, 0), rank_, rank_, rank_ * grams.col_stride,
                                  grams.col_stride};
    const Matrix inverted = ridged_inverse(Matrix(gram), rho_, each);
    for (Index k = 0; k < rank_; ++k) std::copy_n(inverted.row(k), rank_, mix_.row(t * rank_ + k));
  });

  for (Index t = 0; t < w_.rows(); ++t)
    for (Index k = 0; k < rank_; ++k) w_(t, k) = w(k, t), cross_(t, k) = cross(k, t);
  // The target for which W is the penalty's answer.
  precision_.product(w_.view(), target_.view());
  for (Index i = 0; i < w_.size(); ++i)
    target_.data()[i] = w_.data()[i] + weight_ * target_.data()[i];
}

void Splitting::mix(View<const double> rows, Matrix& out) const {
  if (mix_.rows() == rank_) return multiply<double>(rows, mix_.view(), out.view(), execution_);
  for_each_range(execution_, rows.rows, 16.0 * rank_ * rank_, [&](Index first, Index last) {
    for (Index t = first; t < last; ++t)
      kernels<TileKernels<double>>().combine(
          &rows(t, 0), mix_.view().block(t * rank_, 0, rank_, mix_.cols()), out.row(t));
  });
}

double Splitting::advance() {
  execution_.poll();
  const double *const w = w_.data(), *const cross = cross_.data(), rho = rho_;
  double *const target = target_.data(), *const reflected = reflected_.data(),
                *const gap = answer_.data();
  const Index size = w_.size();
  for (Index i = 0; i < size; ++i) reflected[i] = cross[i] + rho * (2 * w[i] - target[i]);
  mix(reflected_.view().block(0, 0, w_.rows(), rank_), answer_);
  const FlushSubnormals flush;
  for (Index i = 0; i < size; ++i) target[i] += relaxation * (gap[i] -= w[i]);
  const double sweeps = std::clamp(weight_ * precision_.stiffness_ / 4, 1.0, 4.0);
  for (int sweep = 0; sweep < sweeps; ++sweep)
    kernels<ChainKernels>().sweep(precision_.stencil(), weight_, target_.view(), w_.view());
  return rho * inner(gap, gap, size);
}

}  // namespace pynmf
