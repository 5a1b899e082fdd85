#include "penalty/coefficient_step.hpp"

#include <numeric>

#include "fit/update_rules.hpp"
#include "linalg/dense.hpp"
#include "linalg/sums.hpp"
#include "penalty/frame_sweep.hpp"
#include "penalty/splitting.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {

double inner(const double* a, const double* b, Index size) {
  return sum_of(size, [=](Index i) { return a[i] * b[i]; });
}

void scale_rows(Matrix& matrix, const std::vector<double>& scales) {
  for (Index k = 0; k < matrix.rows(); ++k) {
    const double scale = scales[k];
    for (double& value : std::span(matrix.row(k), matrix.cols())) value *= scale;
  }
}

void extrapolate(const Matrix& current, Matrix& previous, double momentum) {
  double* const out = previous.data();
  for (Index i = 0; i < current.size(); ++i)
    out[i] = extrapolated(current.data()[i], out[i], momentum);
}

std::vector<double> CoefficientStep::curvatures(const Matrix& w, const Execution& execution) const {
  std::vector<double> sums(w.rows());
  if (separable()) return sums;
  for_each_range(execution, w.rows(), row_cost(w.cols()), [&](Index first, Index last) {
    for (Index k = first; k < last; ++k) {
      const auto square = [&](Index t) { return frame_weight(t) * w(k, t) * w(k, t); };
      if (smooths()) sums[k] = weight * precision->energy(w.row(k));
      if (coupling.strength > 0) sums[k] += coupling.strength * sum_of(w.cols(), square);
    }
  });
  return sums;
}

double CoefficientStep::attraction(const Matrix& w, Index k) const {
  return coupling.pull.empty() ? 0 : inner(coupling.pull.row(k), w.row(k), w.cols());
}

double CoefficientStep::penalty(const Matrix& w, const Execution& execution) const {
  const std::vector<double> curvature = curvatures(w, execution);
  double sum = coupling.constant;
  for (Index k = 0; k < w.rows(); ++k) sum += curvature[k] - 2 * attraction(w, k);
  if (shrinkage.active()) {
    sum += 2 * shrinkage.l1 * std::reduce(w.data(), w.data() + w.size()) +
           shrinkage.l2 * inner(w.data(), w.data(), w.size());
  }
  return sum;
}

Matrix CoefficientStep::weighted(Matrix w) const {
  if (!coupling.frame_weights.empty())
    for (Index k = 0; k < w.rows(); ++k)
      for (Index t = 0; t < w.cols(); ++t) w(k, t) *= coupling.frame_weights[t];
  return w;
}

Matrix CoefficientStep::gram(const Matrix& w, const Execution& execution) const {
  if (coupling.frame_weights.empty()) return gram_of_rows(w.view(), execution);
  return pynmf::multiply(weighted(w).view(), w.view().transposed(), execution);
}

double CoefficientStep::objective(const Matrix& w, const Matrix& cross, const Matrix& gram,
                                  Matrix& own_gram, const Execution& execution) const {
  own_gram = this->gram(w, execution);
  const double fit = coupling.frame_weights.empty()
                         ? inner(w.data(), cross.data(), w.size())
                         : inner(weighted(w).data(), cross.data(), w.size());
  return inner(own_gram.data(), gram.data(), gram.size()) - 2 * fit + penalty(w, execution);
}

bool CoefficientStep::is_light(const Matrix& gram) const {
  for (Index k = 0; k < gram.rows() && smooths(); ++k)
    if (gram(k, k) > 0 && !precision->is_light(weight / gram(k, k))) return false;
  return true;
}

double CoefficientStep::sweep_cost(const Matrix& gram, Index frames) const {
  const double rank = gram.rows(), links = smooths() ? precision->links() : 0;
  if (separable()) return 4 * rank * rank * frames;
  if (is_light(gram)) return frames * frame_sweep_cost(gram.rows(), links / frames);
  return rank * (frames * (8 * rank + 600) + 150 * links);
}

void CoefficientStep::descend(Matrix& w, const Matrix& cross, const Matrix& gram, int sweeps,
                              const Execution& execution) const {
  const Index rank = w.rows(), frames = w.cols();
  if (separable() && !shrinkage.active())
    return pynmf::descend(gram, cross.view(), w.view(), sweeps, frozen, execution);
  if (separable()) {
    Matrix ridged = gram, targets = cross;
    for (Index k = 0; k < rank; ++k) ridged(k, k) += shrinkage.l2;
    for (double& target : std::span(targets.data(), targets.size())) target -= shrinkage.l1;
    return pynmf::descend(ridged, targets.view(), w.view(), sweeps, frozen, execution);
  }

  if (is_light(gram)) {
    FrameSweep frames(*this, cross, gram, execution);
    const auto rho = sweeps >= 15 && !coupled()
                         ? Splitting::best_rho(*precision, weight, gram, execution)
                         : std::nullopt;
    if (rho) {
      Splitting splitting(*precision, weight, *rho, w, cross, {gram.data(), 1, gram.size()},
                          execution);
      const auto sweep = [&](Matrix& x) { frames.run(x, 3); };
      const auto slope = [&](const Matrix& x) { return frames.slope(x); };
      if (splitting.improve(w, sweep, slope, sweeps / 3, [](double) { return false; })) return;
    }
    return frames.run(w, sweeps);
  }

  const FlushSubnormals flush;
  Matrix others = gram, vectors(5, frames);
  for (Index k = 0; k < rank; ++k) others(k, k) = 0;
  double *const target = vectors.row(0), *const curvatures = vectors.row(1);
  for (Index step = 0; step < sweeps * rank; ++step) {
    const Index k = step % rank;
    if (k == 0 || frames > 1000) execution.poll();
    kernels<TileKernels<double>>().combine(others.row(k), w.view(), target);
    for (Index t = 0; t < frames; ++t) {
      target[t] = frame_weight(t) * (cross(k, t) - target[t]);
      curvatures[t] = frame_weight(t) * (gram(k, k) + coupling.strength);
    }
    if (!coupling.pull.empty())
      for (Index t = 0; t < frames; ++t) target[t] += coupling.pull(k, t);
    precision->descend(curvatures, weight, target, w.row(k), vectors.row(2));
  }
}

void CoefficientStep::multiply(Matrix& w, const Matrix& cross, const Matrix& gram, double sigma,
                               double delta, const Execution& execution) const {
  const FlushSubnormals flush;
  const Index rank = w.rows(), frames = w.cols();
  Matrix numerator = weighted(cross);
  const auto denominator = [&](const Matrix& x, bool with_numerator) {
    Matrix product = pynmf::multiply(gram.view(), x.view(), execution);
    for_each_range(execution, rank, row_cost(frames), [&](Index first, Index last) {
      const FlushSubnormals flush_here;
      Matrix parts(2, frames);
      for (Index k = first; k < last; ++k) {
        if (smooths()) precision->multiply(x.row(k), parts.row(0), parts.row(1));
        for (Index t = 0; t < frames; ++t) {
          product(k, t) = frame_weight(t) * (product(k, t) + coupling.strength * x(k, t)) +
                          weight * parts(0, t) + shrinkage.l1 + shrinkage.l2 * x(k, t);
        }
        for (Index t = 0; t < frames && with_numerator; ++t)
          numerator(k, t) +=
              weight * parts(1, t) + (coupling.pull.empty() ? 0 : coupling.pull(k, t));
      }
    });
    return product;
  };

  Matrix product = denominator(w, true), raised = w;
  double* const gradient = numerator.data();
  bool any_lifted = false;
  for (Index i = frozen * frames; i < w.size(); ++i) {
    gradient[i] = 2 * (product.data()[i] - gradient[i]);
    raised.data()[i] = lifted(w.data()[i], gradient[i], sigma);
    any_lifted |= raised.data()[i] != w.data()[i];
  }
  if (any_lifted) product = denominator(raised, false);
  for (Index i = frozen * frames; i < w.size(); ++i)
    w.data()[i] = multiplied(w.data()[i], raised.data()[i], gradient[i], product.data()[i], delta);
}

}  // namespace pynmf
