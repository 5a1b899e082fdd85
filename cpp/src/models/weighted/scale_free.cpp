#include "models/weighted/scale_free.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/weighted/local_model.hpp"
#include "penalty/coefficient_step.hpp"

namespace pynmf::weighted {

std::vector<double> squared_lengths(const Matrix& factor) {
  std::vector<double> sums(factor.rows());
  for (Index k = 0; k < factor.rows(); ++k)
    sums[k] = inner(factor.row(k), factor.row(k), factor.cols());
  return sums;
}

namespace {

// Row k times |h_k| to this power, or zero.
Matrix times_lengths(Matrix w, const Matrix& h, int power = 1) {
  std::vector<double> scales = squared_lengths(h);
  for (double& scale : scales) scale = scale > 0 ? std::pow(scale, power / 2.0) : 0;
  scale_rows(w, scales);
  return w;
}

}  // namespace

ScaleFreePenalty::ScaleFreePenalty(Pass& pass, const Penalty& penalty, const Execution& execution)
    : pass_(pass), precision_(penalty.precision), extra_(penalty.extra.get()) {
  if (extra_) sizes_ = pass.row_sizes(execution);
  if (precision_.empty() || penalty.weight == 0) return;
  const auto [count, sum] = pass.beta == 2 ? std::pair(1.0, 1.0) : pass.totals(execution);
  weight_ = std::min(penalty.weight * pass.weight_scale, heaviest_weight) *
            (sum > 0 ? std::pow(sum / count, pass.beta - 2) : 1);
}

std::vector<double> ScaleFreePenalty::energies(const Matrix& w) const {
  std::vector<double> energies(w.rows());
  for (Index k = 0; k < w.rows() && smooths(); ++k)
    energies[k] = weight_ * precision_.energy(w.row(k));
  return energies;
}

std::vector<double> ScaleFreePenalty::curvatures(const Matrix& w, const Matrix& h) const {
  std::vector<double> sums = energies(w);
  const Matrix tangent = times_lengths(slopes(w, h), h, -2);
  for (Index k = 0; k < tangent.rows(); ++k) sums[k] += inner(tangent.row(k), w.row(k), w.cols());
  return sums;
}

Matrix ScaleFreePenalty::slopes(const Matrix& w, const Matrix& h) const {
  return extra_ ? times_lengths(extra_->slopes(times_lengths(w, h), sizes_), h) : Matrix();
}

double ScaleFreePenalty::value(const Matrix& w, const Matrix& h) const {
  return (smooths() ? inner(energies(w).data(), squared_lengths(h).data(), w.rows()) : 0) +
         (extra_ ? extra_->value(times_lengths(w, h), sizes_) : 0);
}

std::array<Matrix, 2> ScaleFreePenalty::gradient_parts(const Matrix& w, const Matrix& h) const {
  Matrix positive = w, negative = w;
  std::vector<double> weights = squared_lengths(h);
  for (Index k = 0; k < w.rows(); ++k) {
    precision_.multiply(w.row(k), positive.row(k), negative.row(k));
    weights[k] *= weight_;
  }
  scale_rows(positive, weights), scale_rows(negative, weights);
  return {std::move(negative), std::move(positive)};
}

double ScaleFreePenalty::descend(Matrix& w, const Matrix& h, int sweeps,
                                 const Execution& execution) const {
  const Index rank = w.rows(), frames = w.cols();
  std::array parts{Matrix(rank, frames), Matrix(rank * rank, frames)};
  const double loss =
      pass_.run({.rule = Rule::expand, .loss = Loss::after, .parts = &parts}, w, h, execution);
  const Matrix tangent = slopes(w, h);
  for (Index i = 0; i < tangent.size(); ++i) parts[0].data()[i] += tangent.data()[i];
  const LocalModel model(precision_, weight_, std::move(parts), w, squared_lengths(h),
                         pass_.epsilon);
  Matrix next = model.minimum(w, sweeps, execution);

  // Under the squared loss the model is exact, and the whole step is taken.
  const double limit = (loss + value(w, h)) * (1 + 4 * pass_.epsilon);
  for (const double share : {0.9, 0.5, 0.5, 0.5, 0.25, 0.25, 0.1, 0.1, 0.1, 0.1}) {
    const double next_loss = pass_.run({.loss = Loss::after}, next, h, execution);
    if (next_loss + value(next, h) <= limit) return w = std::move(next), next_loss;
    for (Index i = 0; i < w.size(); ++i)
      next.data()[i] = w.data()[i] + share * (next.data()[i] - w.data()[i]);
  }
  return loss;
}

Matrix ScaleFreePenalty::solve(Step step, const Matrix& h, const Execution& execution) const {
  Matrix w(h.rows(), pass_.shape[rows]);
  const auto under = [&](const Matrix& slopes) {
    const Matrix tangent = times_lengths(slopes, h);
    step.slopes = &tangent;
    pass_.run(step, w, h, execution);
    return times_lengths(w, h);
  };
  if (extra_)
    solve_by_tangents(*extra_, h.rows(), sizes_, under);
  else
    pass_.run(step, w, h, execution);
  double last = INFINITY;
  for (int round = 0; round < 30 && smooths(); ++round) {
    const double loss = descend(w, h, pass_.beta == 2 ? 400 : 100, execution);
    const double objective = loss + value(w, h);
    if (!(objective < last * (1 - 100 * pass_.epsilon))) break;
    last = objective;
  }
  return w;
}

}  // namespace pynmf::weighted
