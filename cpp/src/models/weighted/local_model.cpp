#include "models/weighted/local_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "penalty/splitting.hpp"

namespace pynmf::weighted {

LocalModel::LocalModel(const Precision& precision, double weight, std::array<Matrix, 2> parts,
                       Matrix w, const std::vector<double>& squares, double epsilon)
    : precision_(precision),
      weight_(weight),
      epsilon_(epsilon),
      hessians_(std::move(parts[1])),
      mean_hessian_(w.rows(), w.rows()),
      targets_(std::move(parts[0])) {
  const Index rank = w.rows(), frames = w.cols();
  for (const double square : squares) {
    lengths_.push_back(square > 0 ? std::sqrt(square) : 1);
    reciprocals_.push_back(1 / lengths_.back());
    weights_.push_back(square > 0 ? weight : 0);
  }
  scale_rows(w, lengths_), scale_rows(targets_, reciprocals_);
  const double ridge = (16 + 2 * rank) * epsilon;  // Outweighs the Hessians' rounding.
  for (Index k = 0; k < rank; ++k) {
    for (Index j = 0; j < rank; ++j) {
      const double scale = reciprocals_[k] * reciprocals_[j] * (j == k ? 1 + ridge : 1);
      double* const row = hessians_.row(k * rank + j);
      mean_hessian_(k, j) = sum_of(frames, [=](Index t) { return row[t] *= scale; }) / frames;
    }
    double* const target = targets_.row(k);
    pull(w, k, -1, target);  // From the gradient, this gives minus the target.
    for (Index t = 0; t < frames; ++t) target[t] = -target[t];
  }
}

Matrix LocalModel::minimum(Matrix w, int sweeps, const Execution& execution) const {
  Matrix work(4, w.cols());
  const auto sweep_at = [&](Matrix& at) { sweep(at, work, execution); };
  const auto slope_at = [&](const Matrix& at) { return slope(at, work); };
  double gained = 0;
  const auto is_small = [&](double gain) { return gain < epsilon_ * (gained += gain); };
  scale_rows(w, lengths_);
  if (const auto rho = Splitting::best_rho(precision_, weight_, mean_hessian_, execution)) {
    Splitting splitting(precision_, weight_, *rho, w, targets_, hessians_.view().transposed(),
                        execution);
    if (splitting.improve(w, sweep_at, slope_at, std::min(2 * sweeps, 300), is_small)) sweeps /= 12;
  }
  accelerate_sweeps(w, sweep_at, slope_at, sweeps, is_small, execution);
  scale_rows(w, reciprocals_);
  return w;
}

// target_k - sum_j hessian_kj w_j, over all j but `skipped`.
void LocalModel::pull(const Matrix& w, Index k, Index skipped, double* out) const {
  if (out != targets_.row(k)) std::copy_n(targets_.row(k), w.cols(), out);
  for (Index j = 0; j < w.rows(); ++j) {
    const double *const hessian = hessians_.row(k * w.rows() + j), *const row = w.row(j);
    if (j != skipped)
      for (Index t = 0; t < w.cols(); ++t) out[t] -= hessian[t] * row[t];
  }
}

void LocalModel::sweep(Matrix& w, Matrix& work, const Execution& execution) const {
  for (Index k = 0; k < w.rows(); ++k) {
    if (k == 0 || w.cols() > 1000) execution.poll();
    if (weights_[k] == 0) continue;
    pull(w, k, k, work.row(0));
    precision_.descend(hessians_.row(k * w.rows() + k), weights_[k], work.row(0), w.row(k),
                       work.row(1));
  }
}

Matrix LocalModel::slope(const Matrix& w, Matrix& work) const {
  Matrix slope(w.rows(), w.cols());
  for (Index k = 0; k < w.rows(); ++k) {
    pull(w, k, -1, work.row(0));
    precision_.multiply(w.row(k), work.row(1), work.row(2));
    for (Index t = 0; t < w.cols(); ++t)
      slope(k, t) = weights_[k] * (work(1, t) - work(2, t)) - work(0, t);
  }
  return slope;
}

}  // namespace pynmf::weighted
