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
  if (w.empty()) return w;
  std::vector<double> scales = squared_lengths(h);
  for (double& scale : scales) scale = scale > 0 ? std::pow(scale, power / 2.0) : 0;
  scale_rows(w, scales);
  return w;
}

}  // namespace

ScaleFreePenalty::ScaleFreePenalty(Pass& pass, const Penalty& penalty, const Guess& guess,
                                   const Execution& execution)
    : pass_(pass), precision_(penalty.precision), guess_(guess), extra_(penalty.extra.get()) {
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

// With unit vectors a and b along the guess, the ridge is sum_k |w_k|^2 |h_k|^2 - (a'w_k)^2
// (b'h_k)^2.
std::vector<double> ScaleFreePenalty::centers(const Matrix& w, const Matrix& h) const {
  if (!fixed_centers.empty()) return fixed_centers;
  const auto& [a, b] = guess_;
  std::vector<double> out = squared_lengths(h);
  const double size = inner(a.data(), a.data(), w.cols()) * inner(b.data(), b.data(), h.cols());
  for (Index k = 0; k < w.rows(); ++k)
    if (out[k] > 0)
      out[k] = inner(a.data(), w.row(k), w.cols()) *
               std::pow(inner(b.data(), h.row(k), h.cols()), 2) / size / std::sqrt(out[k]);
  return out;
}

// Its second term is concave in either factor, and is replaced by its tangent.
void ScaleFreePenalty::add_ridge(Bound& bound, Side side, const Matrix& w, const Matrix& h) const {
  if (ridge == 0) return;
  const std::vector<double> middle = centers(w, h), squares = squared_lengths(h),
                            others = side == rows ? squares : squared_lengths(w);
  const std::vector<double>& along = guess_[side];
  if (bound.slopes.empty()) bound.slopes = Matrix(w.rows(), std::ssize(along));
  for (Index k = 0; k < w.rows(); ++k) {
    double slope = ridge * middle[k] * std::sqrt(squares[k]);
    if (side == columns && slope > 0)
      slope *=
          inner(guess_[rows].data(), w.row(k), w.cols()) / inner(along.data(), h.row(k), h.cols());
    bound.curvatures[k] += ridge * others[k];
    for (Index i = 0; i < std::ssize(along); ++i) bound.slopes(k, i) -= slope * along[i];
  }
}

ScaleFreePenalty::Bound ScaleFreePenalty::bound(Side side, const Matrix& w, const Matrix& h) const {
  Bound bound{side == columns ? energies(w) : std::vector<double>(w.rows()), {}};
  if (extra_) bound.slopes = times_lengths(extra_->slopes(times_lengths(w, h), sizes_), h);
  if (extra_ && side == columns) {  // As in CoefficientStep::curvatures().
    const Matrix tangent = times_lengths(std::exchange(bound.slopes, {}), h, -2);
    for (Index k = 0; k < w.rows(); ++k)
      bound.curvatures[k] += inner(tangent.row(k), w.row(k), w.cols());
  }
  add_ridge(bound, side, w, h);
  return bound;
}

double ScaleFreePenalty::value(const Matrix& w, const Matrix& h) const {
  if (!active()) return 0;
  const std::vector<double> squares = squared_lengths(h);
  double sum = inner(energies(w).data(), squares.data(), w.rows());
  if (extra_) sum += extra_->value(times_lengths(w, h), sizes_);
  if (ridge == 0) return sum;
  const std::vector<double> middle = centers(w, h), &a = guess_[rows];
  for (Index k = 0; k < w.rows(); ++k) {
    const double length = std::sqrt(squares[k]),
                 along = middle[k] * length * inner(a.data(), w.row(k), w.cols());
    sum += ridge * (squares[k] * inner(w.row(k), w.row(k), w.cols()) - along);
    if (!fixed_centers.empty())  // Then it is the squared distance from them.
      sum += ridge * (middle[k] * middle[k] * inner(a.data(), a.data(), w.cols()) - along);
  }
  return sum;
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
  const auto [curvatures, slopes] = bound(rows, w, h);
  for (Index k = 0; k < slopes.rows(); ++k) {
    for (Index t = 0; t < frames; ++t)
      parts[0](k, t) += slopes(k, t) + curvatures[k] * w(k, t),
          parts[1](k * rank + k, t) += curvatures[k];
  }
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
    Bound bound{step.l2, times_lengths(slopes, h)};
    add_ridge(bound, rows, w, h);
    Step bounded = step;
    bounded.l2 = bound.curvatures, bounded.slopes = bound.slopes.empty() ? nullptr : &bound.slopes;
    pass_.run(bounded, w, h, execution);
    return extra_ ? times_lengths(w, h) : Matrix();
  };
  extra_ ? solve_by_tangents(*extra_, h.rows(), sizes_, under) : under({});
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
