#include "penalty/coefficient_step.hpp"

#include <numeric>

#include "fit/update_rules.hpp"
#include "linalg/sums.hpp"
#include "penalty/frame_sweep.hpp"
#include "penalty/splitting.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// Lowers J from the given W, until a round gains less than `tolerance` of what all have gained, or
// of a hundredth of |WH|^2. If `known` is still lower, it goes on from there.
void smooth(Matrix& w, const Matrix& known, const Matrix& cross, const Matrix& gram,
            const CoefficientStep& step, double tolerance, const Execution& execution) {
  FrameSweep frames(step, cross, gram, execution);
  const bool light = step.is_light(gram);
  const double ceiling = 1e-2 * inner(w.data(), cross.data(), w.size());
  double gained = 0;
  const auto is_small = [&](double gain) {
    return gain <= tolerance * std::min(gained += gain, ceiling);
  };
  const auto sweep = [&](Matrix& x) {
    light ? frames.run(x, 2) : step.descend(x, cross, gram, 1, execution);
  };
  const auto slope = [&](const Matrix& x) { return frames.slope(x); };
  const auto rho =
      light ? Splitting::best_rho(*step.precision, step.weight, gram, execution) : std::nullopt;
  if (rho) {
    Splitting(*step.precision, step.weight, *rho, w, cross, {gram.data(), 1, gram.size()},
              execution)
        .improve(w, sweep, slope, 300, is_small);
  }
  accelerate_sweeps(w, sweep, slope, rho ? 100 : 400, is_small, execution);
  if (known.empty() || is_small(decrease(w, slope(w), known, slope(known), execution))) return;
  accelerate_sweeps(w = known, sweep, slope, 100, is_small, execution);
}

}  // namespace

void extrapolate(const Matrix& current, Matrix& previous, double momentum,
                 const Execution& execution, const std::vector<double>& scales) {
  for_each_run(current.rows(), current.cols(), execution, [&](Index k, Index first, Index last) {
    const double scale = scales.empty() ? 1 : scales[k],
                 share = momentum, *const now = current.row(k);
    double* const out = previous.row(k);
    for (Index t = first; t < last; ++t) out[t] = extrapolated(now[t], scale * out[t], share);
  });
}

std::vector<double> CoefficientStep::energies(const Matrix& w, const Execution& execution) const {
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

// The tangent of `extra` grows as |h|, which is at most (1 + |h|^2) / 2.
std::vector<double> CoefficientStep::curvatures(const Matrix& w, const Execution& execution) const {
  std::vector<double> sums = energies(w, execution);
  if (sizes.empty()) return sums;
  const Matrix slopes = extra->slopes(w, sizes);
  for (Index k = 0; k < w.rows(); ++k) sums[k] += inner(slopes.row(k), w.row(k), w.cols());
  return sums;
}

double CoefficientStep::attraction(const Matrix& w, Index k) const {
  return coupling.pull.empty() ? 0 : inner(coupling.pull.row(k), w.row(k), w.cols());
}

double CoefficientStep::value(const Matrix& w, const Execution& execution) const {
  const std::vector<double> energy = energies(w, execution);
  double sum = coupling.constant + (extra ? extra->value(w, sizes) : 0);
  for (Index k = 0; k < w.rows(); ++k) sum += energy[k] - 2 * attraction(w, k);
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
  const auto term = [a = w.data(), b = cross.data()](Index i) { return a[i] * b[i]; };
  const double fit = coupling.frame_weights.empty()
                         ? sum_of(w.size(), execution, term)
                         : inner(weighted(w).data(), cross.data(), w.size());
  return inner(own_gram.data(), gram.data(), gram.size()) - 2 * fit + value(w, execution);
}

bool CoefficientStep::is_light(const Matrix& gram) const {
  for (Index k = 0; k < gram.rows() && smooths(); ++k)
    if (gram(k, k) > 0 && !precision->is_light(weight / gram(k, k))) return false;
  return true;
}

double CoefficientStep::sweep_cost(const Matrix& gram, Index frames) const {
  const double rank = gram.rows(), links = smooths() ? precision->links() : 0;
  if (separable()) return (single && !shrinkage.active() ? 2 : 4) * rank * rank * frames;
  if (is_light(gram)) return frames * frame_sweep_cost(gram.rows(), links / frames);
  return rank * (frames * (8 * rank + 600) + 150 * links);
}

void CoefficientStep::descend(Matrix& w, const Matrix& cross, const Matrix& gram, int sweeps,
                              const Execution& execution) const {
  if (!extra) return descend_quadratic(w, cross, gram, sweeps, execution);
  descend_quadratic(w, minus(cross, extra->slopes(w, sizes)), gram, sweeps, execution);
}

void CoefficientStep::descend_quadratic(Matrix& w, const Matrix& cross, const Matrix& gram,
                                        int sweeps, const Execution& execution) const {
  const Index rank = w.rows(), frames = w.cols();
  if (separable() && !shrinkage.active())
    return (single ? pynmf::descend<float> : pynmf::descend<double>)(gram, cross.view(), w.view(),
                                                                     sweeps, frozen, execution);
  if (separable()) {
    Matrix ridged = gram, targets = cross;
    for (Index k = 0; k < rank; ++k) ridged(k, k) += shrinkage.l2;
    for (Index k = frozen; k < rank; ++k)
      if (gram(k, k) == 0)
        std::fill_n(w.row(k), frames, 0);  // It has no image, and would only pay.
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

Matrix CoefficientStep::solve(Matrix cross, const Matrix& gram, const Matrix& known,
                              double tolerance, const Execution& execution) const {
  const auto quadratic = [&](Matrix targets) {
    Matrix w = smooths() ? Matrix(targets.rows(), targets.cols()) : std::move(targets);
    Nnls(gram).solve(smooths() ? targets.view() : w.view(), w.view(), execution);
    if (smooths()) smooth(w, known, targets, gram, {precision, weight}, tolerance, execution);
    return w;
  };
  if (!extra) return quadratic(std::move(cross));
  return solve_by_tangents(*extra, gram.rows(), sizes,
                           [&](const Matrix& slopes) { return quadratic(minus(cross, slopes)); });
}

void CoefficientStep::multiply(Matrix& w, const Matrix& cross, const Matrix& gram, double sigma,
                               double delta, const Execution& execution) const {
  const FlushSubnormals flush;
  const Index rank = w.rows(), frames = w.cols();
  Matrix numerator = weighted(cross);
  const Matrix slopes = extra ? extra->slopes(w, sizes) : Matrix();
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
        for (Index t = 0; t < frames && extra; ++t) product(k, t) += slopes(k, t);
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
