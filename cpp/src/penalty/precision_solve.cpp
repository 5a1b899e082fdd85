// One component's course in time, under a precision matrix and nonnegativity.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/sums.hpp"
#include "penalty/chain_kernels.hpp"
#include "pynmf/precision.hpp"

namespace pynmf {

void Precision::descend(const double* curvature, double weight, const double* target, double* w,
                        double* work) const {
  if (chain_) {
    const Chain chain{size(), curvature, diagonal_.data(), bands_.row(0), weight};
    if (!kernels<ChainKernels>().relax(chain, target, w, work))
      solve_chain(curvature, weight, target, w, work);
    return;
  }
  const double stiffness = weight * std::reduce(diagonal_.begin(), diagonal_.end()) /
                           std::reduce(curvature, curvature + size());
  for (Index step = 0; step < (stiffness < 0.5 ? size() : 2 * size() - 1); ++step) {
    const Index t = std::min(step, 2 * size() - 2 - step);  // Forwards, then back.
    const double pivot = curvature[t] + weight * diagonal_[t];
    if (pivot > 0) w[t] = std::max(0.0, (target[t] - weight * neighbor_sum(t, w)) * (1 / pivot));
  }
  if (stiffness > 4) refine(curvature, weight, stiffness, target, w);
}

// Under a heavy weight, sweeps hardly move the smooth part of w. Conjugate gradients on the
// positive entries do, in about the root of the condition number of steps.
void Precision::refine(const double* curvature, double weight, double stiffness,
                       const double* target, double* w) const {
  const Index n = size();
  Matrix vectors(6, n);
  double *const residual = vectors.row(0), *const direction = vectors.row(1),
                *const product = vectors.row(2);
  double *const change = vectors.row(3), *const scale = vectors.row(4),
                *const downhill = vectors.row(5);
  const auto dot = [n](const double* a, const double* b) {
    return sum_of(n, [=](Index t) { return a[t] * b[t]; });
  };
  // Sets `product` to Mx, and returns x'Mx.
  const auto apply = [&](const double* x) {
    for (Index t = 0; t < n; ++t)
      product[t] = curvature[t] * x[t] + weight * (diagonal_[t] * x[t] + neighbor_sum(t, x));
    return dot(x, product);
  };

  apply(w);
  for (Index t = 0; t < n; ++t) {
    const double pivot = curvature[t] + weight * diagonal_[t];
    scale[t] = w[t] > 0 && pivot > 0 ? 1 / pivot : 0;
    downhill[t] = residual[t] = target[t] - product[t];
  }
  double first = 0, last = 0;
  for (int step = 0; step < std::min(2 * std::sqrt(stiffness), 60.0); ++step) {
    const double size = sum_of(n, [=](Index t) { return scale[t] * residual[t] * residual[t]; });
    if (step == 0) first = last = size;
    if (!(size > 1e-20 * first)) break;
    for (Index t = 0; t < n; ++t)
      direction[t] = scale[t] * residual[t] + size / last * direction[t];
    const double bend = apply(direction);
    if (!(bend > 0)) break;
    for (Index t = 0; t < n; ++t)
      change[t] += size / bend * direction[t], residual[t] -= size / bend * product[t];
    last = size;
  }

  // The best point on the way to the clipped answer, and then the best multiple of that point.
  for (Index t = 0; t < n; ++t) change[t] = std::max(change[t], -w[t]);
  const auto bend_of = [&](const double* x) {
    return weight * energy(x) + sum_of(n, [=](Index t) { return curvature[t] * x[t] * x[t]; });
  };
  if (const double bend = bend_of(change); bend > 0) {
    const double length = std::clamp(dot(downhill, change) / bend, 0.0, 1.0);
    for (Index t = 0; t < n; ++t) w[t] += length * change[t];
  }
  if (const double bend = bend_of(w); bend > 0) {
    const double multiple = std::max(dot(target, w) / bend, 0.0);
    for (Index t = 0; t < n; ++t) w[t] *= multiple;
  }
}

// The matrix has no positive entry off its diagonal. So once the negative entries of a first guess
// are fixed at zero, freeing those whose gradient is negative only raises w, up to the answer.
void Precision::solve_chain(const double* curvature, double weight, const double* target, double* w,
                            double* work) const {
  const Index n = size();
  const double* const band = bands_.row(0);
  double *const free = work, *const ratio = work + n, *const partial = work + 2 * n;
  const auto rises = [&](Index t) {
    const double neighbors =
        (t > 0 ? band[t - 1] * w[t - 1] : 0) + (t + 1 < n ? band[t] * w[t + 1] : 0);
    return target[t] > weight * neighbors;
  };
  for (Index t = 0; t < n; ++t) free[t] = rises(t);

  for (bool first = true, changed = true; changed; first = false) {
    // Elimination that carries each pivot's excess over its link, and so never subtracts.
    double inherited = 0, carried = 0;
    for (Index t = 0; t < n; ++t) {
      const double link = -weight * band[t];
      const double excess = curvature[t] + weight * row_sums_[t] + inherited;
      const bool solved = free[t] && excess + link > 0;
      const double reciprocal = solved ? 1 / (excess + link) : 0;
      ratio[t] = link * reciprocal;
      partial[t] = solved || !free[t] ? (target[t] + carried) * reciprocal : w[t];
      inherited = solved ? excess * ratio[t] : link;
      carried = link * partial[t];
    }
    double next = 0;
    for (Index t = n; t-- > 0;) next = w[t] = partial[t] + ratio[t] * next;

    changed = false;
    for (Index t = 0; t < n; ++t) {
      const bool now = free[t] ? !first || w[t] >= 0 : rises(t);
      changed |= now != bool(free[t]);
      free[t] = now;
    }
  }
  for (Index t = 0; t < n; ++t) w[t] = std::max(w[t], 0.0);
}

}  // namespace pynmf
