#include "nmf/weighted/smoothing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "nmf/coefficient_step.hpp"
#include "nmf/encode.hpp"

namespace pynmf::weighted {
namespace {

using Rule = Step::Rule;

Matrix transposed(const Matrix& matrix) { return Matrix(matrix.view().transposed()); }

// Half of J near a given W: a quadratic for each frame, and the penalty. W is rank x frames here.
struct LocalModel {
  const Precision& precision;
  std::vector<double> weights;  // Of each component's penalty.
  Matrix hessians;              // rank^2 x frames
  Matrix targets;               // The Hessian times W, less the gradient.

  // target_k - sum_j hessian_kj w_j, over all j but `skipped`.
  void pull(const Matrix& w, Index k, Index skipped, double* out) const {
    std::copy_n(targets.row(k), w.cols(), out);
    for (Index j = 0; j < w.rows(); ++j) {
      const double *const hessian = hessians.row(k * w.rows() + j), *const row = w.row(j);
      if (j != skipped)
        for (Index t = 0; t < w.cols(); ++t) out[t] -= hessian[t] * row[t];
    }
  }

  void sweep(Matrix& w, Matrix& work, const Execution& execution) const {
    for (Index k = 0; k < w.rows(); ++k) {
      if (k == 0 || w.cols() > 1000) execution.poll();
      if (weights[k] == 0) continue;
      pull(w, k, k, work.row(0));
      precision.descend(hessians.row(k * w.rows() + k), weights[k], work.row(0), w.row(k),
                        work.row(1));
    }
  }

  Matrix slope(const Matrix& w, Matrix& work) const {
    Matrix slope(w.rows(), w.cols());
    for (Index k = 0; k < w.rows(); ++k) {
      pull(w, k, -1, work.row(0));
      precision.multiply(w.row(k), work.row(1), work.row(2));
      for (Index t = 0; t < w.cols(); ++t)
        slope(k, t) = weights[k] * (work(1, t) - work(2, t)) - work(0, t);
    }
    return slope;
  }

  // Sweeps with momentum, of which only those that gain are kept. The fall of a quadratic is the
  // step times its mean slope, which does not cancel.
  void minimize(Matrix& w, int sweeps, double tolerance, const Execution& execution) const {
    Matrix work(4, w.cols()), trial = w, slope_at_w = slope(w, work);
    double gained = 0;
    for (int streak = 0; sweeps-- > 0;) {
      sweep(trial, work, execution);
      Matrix slope_at_trial = slope(trial, work);
      double gain = 0;
      for (Index k = 0; k < w.rows(); ++k)
        for (Index t = 0; t < w.cols(); ++t)
          gain += (w(k, t) - trial(k, t)) * (slope_at_w(k, t) + slope_at_trial(k, t));
      if (gain > 0) {
        std::swap(w, trial), std::swap(slope_at_w, slope_at_trial);
        if (gain < tolerance * (gained += gain)) break;
        extrapolate(w, trial, streak / (streak + 3.0));
        ++streak;
      } else if (std::exchange(streak, 0) > 1) {
        trial = w;
      } else {
        break;
      }
    }
  }
};

}  // namespace

std::vector<double> squared_lengths(const Matrix& factor) {
  std::vector<double> sums(factor.cols());
  for (Index i = 0; i < factor.rows(); ++i)
    for (Index k = 0; k < factor.cols(); ++k) sums[k] += factor(i, k) * factor(i, k);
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
  const Matrix courses = transposed(w);
  std::vector<double> energies(w.cols());
  for (Index k = 0; k < w.cols(); ++k) energies[k] = weight_ * precision_.energy(courses.row(k));
  return energies;
}

double Smoothing::value(const Matrix& w, const Matrix& h) const {
  return active() ? inner(energies(w).data(), squared_lengths(h).data(), w.cols()) : 0;
}

std::array<Matrix, 2> Smoothing::gradient_parts(const Matrix& w, const Matrix& h) const {
  const Matrix courses = transposed(w);
  Matrix positive = courses, negative = courses;
  std::vector<double> weights = squared_lengths(h);
  for (Index k = 0; k < w.cols(); ++k) {
    precision_.multiply(courses.row(k), positive.row(k), negative.row(k));
    weights[k] *= weight_;
  }
  scale_rows(positive, weights), scale_rows(negative, weights);
  return {transposed(negative), transposed(positive)};
}

double Smoothing::descend(Matrix& w, const Matrix& h, int sweeps,
                          const Execution& execution) const {
  const Index frames = w.rows(), rank = w.cols();
  std::array parts{Matrix(frames, rank), Matrix(frames, rank * rank)};
  const double loss = pass_.run({.rule = Rule::expand, .loss = Step::Loss::after, .parts = &parts},
                                w, h, execution);
  LocalModel model{precision_, squared_lengths(h), {}, Matrix(rank, frames)};
  for (double& weight : model.weights) weight *= weight_;
  for (Index t = 0; t < frames; ++t) {
    for (Index k = 0; k < rank; ++k) {
      double* const row = &parts[1](t, k * rank);
      row[k] *= 1 + 4 * pass_.epsilon;
      model.targets(k, t) = inner(row, w.row(t), rank) - parts[0](t, k);
    }
  }
  model.hessians = transposed(std::exchange(parts[1], {}));
  Matrix courses = transposed(w);
  model.minimize(courses, sweeps, pass_.epsilon, execution);

  // Under the squared loss the model is exact, and the whole step is taken.
  Matrix next = transposed(courses);
  const double limit = (loss + value(w, h)) * (1 + 4 * pass_.epsilon);
  for (const double share : {0.9, 0.5, 0.5, 0.5, 0.25, 0.25, 0.1, 0.1, 0.1, 0.1}) {
    const double next_loss = pass_.run({.loss = Step::Loss::after}, next, h, execution);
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
