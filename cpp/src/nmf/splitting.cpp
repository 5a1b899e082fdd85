#include "nmf/splitting.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/dense.hpp"
#include "linalg/sums.hpp"
#include "nmf/acceleration.hpp"
#include "nmf/chain_kernels.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

constexpr double relaxation = 1.7;

double mean_diagonal(const Matrix& gram) {
  return sum_of(gram.rows(), [&](Index k) { return gram(k, k); }) / gram.rows();
}

Matrix ridged_inverse(Matrix gram, double ridge, const Execution& execution) {
  for (Index k = 0; k < gram.rows(); ++k) gram(k, k) += ridge;
  return inverse(std::move(gram), execution);
}

// The harmonic mean of the eigenvalues, which the small ones decide.
double weak_curvature(const Matrix& gram, const Execution& execution) {
  return 1 / mean_diagonal(ridged_inverse(gram, 1e-4 * mean_diagonal(gram), execution));
}

// Midway between the weak curvatures of the data's part, and the strong ones of the penalty's.
double best_tie(const Matrix& gram, double stiffness, const Execution& execution) {
  const double weak = weak_curvature(gram, execution);
  return 1.2 * std::sqrt(weak * std::max(stiffness, weak));
}

}  // namespace

bool Splitting::pays(const CoefficientStep& step, const Matrix& gram, const Execution& execution) {
  const double size = mean_diagonal(gram);
  return !step.coupled() && size > 1e-100 && size < 1e100 &&
         step.weight * step.precision->stiffness_ <= 8 * size &&
         weak_curvature(gram, execution) <
             size * gram.rows() / 32;  // Sweeps are quick at low ranks.
}

Splitting::Splitting(const CoefficientStep& step, const Matrix& w, const Matrix& cross,
                     const Matrix& gram, const Execution& execution)
    : precision_(*step.precision),
      execution_(execution),
      rank_(w.rows()),
      tie_(best_tie(gram, step.weight * precision_.stiffness_, execution)),
      weight_(step.weight / tie_),
      mix_(rank_, ceil_div(rank_, 8) * 8),
      w_(w.cols(), mix_.cols()),
      target_(w_),
      reflected_(w_),
      answer_(w_) {
  const Matrix system = ridged_inverse(gram, tie_, execution);
  for (Index k = 0; k < rank_; ++k) std::copy_n(system.row(k), rank_, mix_.row(k));
  fit_ = multiply(cross.view().transposed(), mix_.view(), execution);
  scale_rows(mix_, std::vector<double>(rank_, tie_));

  for (Index t = 0; t < w_.rows(); ++t)
    for (Index k = 0; k < rank_; ++k) w_(t, k) = w(k, t);
  // The target for which W is the penalty's answer.
  precision_.product(w_.view(), target_.view());
  for (Index i = 0; i < w_.size(); ++i)
    target_.data()[i] = w_.data()[i] + weight_ * target_.data()[i];
}

double Splitting::advance() {
  execution_.poll();
  const FlushSubnormals flush;
  const double *const w = w_.data(), *const fit = fit_.data();
  double *const target = target_.data(), *const reflected = reflected_.data(),
                *const gap = answer_.data();
  const Index size = w_.size();
  for (Index i = 0; i < size; ++i) reflected[i] = 2 * w[i] - target[i];
  multiply<double>(reflected_.view().block(0, 0, w_.rows(), rank_), mix_.view(), answer_.view(),
                   execution_);
  for (Index i = 0; i < size; ++i) target[i] += relaxation * (gap[i] += fit[i] - w[i]);
  const double sweeps = std::clamp(weight_ * precision_.stiffness_ / 4, 1.0, 4.0);
  for (int sweep = 0; sweep < sweeps; ++sweep)
    kernels<ChainKernels>().sweep(precision_.stencil(), weight_, target_.view(), w_.view());
  return tie_ * inner(gap, gap, size);
}

bool Splitting::improve(Matrix& w, FrameSweep& frames) const {
  Matrix next(w_.view().block(0, 0, w_.rows(), rank_).transposed());
  frames.run(next, 3);  // What error is left weighs most where sweeps remove it at once.
  if (!(fall(w, frames.slope(w), next, frames.slope(next)) > 0)) return false;
  w = std::move(next);
  return true;
}

}  // namespace pynmf
