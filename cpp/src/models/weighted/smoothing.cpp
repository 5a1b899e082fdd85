#include "models/weighted/smoothing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/squared/encode.hpp"
#include "models/weighted/local_model.hpp"
#include "penalty/coefficient_step.hpp"

namespace pynmf::weighted {

std::vector<double> squared_lengths(const Matrix& factor) {
  std::vector<double> sums(factor.rows());
  for (Index k = 0; k < factor.rows(); ++k)
    sums[k] = inner(factor.row(k), factor.row(k), factor.cols());
  return sums;
}

Smoothing::Smoothing(Pass& pass, const Penalty& penalty, const Execution& execution)
    : pass_(pass), precision_(penalty.precision) {
  if (precision_.empty() || penalty.weight == 0) return;
  const auto [count, sum] = pass.beta == 2 ? std::pair(1.0, 1.0) : pass.totals(execution);
  weight_ = std::min(penalty.weight * pass.weight_scale, heaviest_weight) *
            (sum > 0 ? std::pow(sum / count, pass.beta - 2) : 1);
}

std::vector<double> Smoothing::energies(const Matrix& w) const {
  std::vector<double> energies(w.rows());
  for (Index k = 0; k < w.rows(); ++k) energies[k] = weight_ * precision_.energy(w.row(k));
  return energies;
}

double Smoothing::value(const Matrix& w, const Matrix& h) const {
  return active() ? inner(energies(w).data(), squared_lengths(h).data(), w.rows()) : 0;
}

std::array<Matrix, 2> Smoothing::gradient_parts(const Matrix& w, const Matrix& h) const {
  Matrix positive = w, negative = w;
  std::vector<double> weights = squared_lengths(h);
  for (Index k = 0; k < w.rows(); ++k) {
    precision_.multiply(w.row(k), positive.row(k), negative.row(k));
    weights[k] *= weight_;
  }
  scale_rows(positive, weights), scale_rows(negative, weights);
  return {std::move(negative), std::move(positive)};
}

double Smoothing::descend(Matrix& w, const Matrix& h, int sweeps,
                          const Execution& execution) const {
  const Index rank = w.rows(), frames = w.cols();
  std::array parts{Matrix(rank, frames), Matrix(rank * rank, frames)};
  const double loss =
      pass_.run({.rule = Rule::expand, .loss = Loss::after, .parts = &parts}, w, h, execution);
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

void Smoothing::solve(Matrix& w, const Matrix& h, const Execution& execution) const {
  double last = INFINITY;
  for (int step = 0; step < 30; ++step) {
    const double loss = descend(w, h, pass_.beta == 2 ? 400 : 100, execution);
    const double objective = loss + value(w, h);
    if (!(objective < last * (1 - 100 * pass_.epsilon))) return;
    last = objective;
  }
}

}  // namespace pynmf::weighted
