#include "pynmf/precision.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/sums.hpp"
#include "nmf/chain_kernels.hpp"
#include "nmf/sparse_kernels.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

bool is_finite(double value) { return std::isfinite(value); }

// The time from each frame to the next, in units of the median; zero at the end of a clip.
std::vector<double> relative_gaps(std::span<const double> times,
                                  const std::vector<Index>& lengths) {
  std::vector<double> gaps(times.size()), within;
  Index first = 0;
  for (const Index length : lengths) {
    for (Index t = first; t + 1 < first + length; ++t) {
      within.push_back(gaps[t] = times[t + 1] - times[t]);
      require_that(gaps[t] > 0 && is_finite(gaps[t]), "times must increase within each clip");
    }
    first += length;
  }
  if (within.empty()) return gaps;
  const auto median = within.begin() + within.size() / 2;
  std::nth_element(within.begin(), median, within.end());
  for (double& gap : gaps) gap /= *median;
  return gaps;
}

}  // namespace

Precision Precision::autoregressive(Index frames, const std::vector<double>& phi,
                                    std::vector<Index> lengths, std::span<const double> times) {
  const Index order = Index(phi.size());
  if (lengths.empty()) lengths = {frames};
  require_that(order > 0 && std::ranges::all_of(phi, is_finite), "phi must hold finite numbers");
  require_that(order > 1 || std::abs(phi[0]) <= 1, "phi must lie between -1 and 1");
  require_that(std::ranges::all_of(lengths, [&](Index n) { return n > 0 && n <= frames; }) &&
                   std::accumulate(lengths.begin(), lengths.end(), Index(0)) == frames,
               "lengths must be positive, and add up to the number of frames");
  require_that(times.empty() || Index(times.size()) == frames, "times must have one entry a frame");
  require_that(times.empty() || (order == 1 && phi[0] > 0), "times need a single, positive phi");
  const std::vector<double> gaps =
      times.empty() ? std::vector<double>() : relative_gaps(times, lengths);

  // L is the sum of f f' / variance, over the filters f that pick out each frame's noise.
  Matrix bands(order + 1, frames);
  std::vector<double> filter(order + 1, 1);
  for (Index lag = 1; lag <= order; ++lag) filter[order - lag] = -phi[lag - 1];
  Index first = 0;
  for (const Index length : lengths) {
    if (order == 1) bands(0, first) = 1 - phi[0] * phi[0];  // The stationary first frame.
    for (Index t = first; t + order < first + length; ++t) {
      double strength = 1;  // 1 / variance
      if (!gaps.empty()) {
        const double decay = 2 * std::log(phi[0]);
        filter[0] = -std::pow(phi[0], gaps[t]);
        strength = decay < 0 ? std::expm1(decay) / std::expm1(decay * gaps[t]) : 1 / gaps[t];
      }
      for (Index i = 0; i <= order; ++i)
        for (Index j = i; j <= order; ++j) bands(j - i, t + i) += filter[i] * filter[j] * strength;
    }
    first += length;
  }
  return banded(bands.view());
}

Precision Precision::banded(View<const double> bands) {
  require_that(bands.rows > 0 && bands.cols > 0, "a banded matrix needs a diagonal");
  Precision precision;
  precision.bands_ = Matrix(std::min(bands.rows, bands.cols) - 1, bands.cols);
  precision.diagonal_.reserve(bands.cols);
  for (Index t = 0; t < bands.cols; ++t) {
    precision.diagonal_.push_back(bands(0, t));
    for (Index b = 1; b < std::min(bands.rows, bands.cols - t); ++b)
      precision.bands_(b - 1, t) = bands(b, t);
  }
  precision.finish();
  return precision;
}

Precision Precision::laplacian(std::span<const Index> starts, std::span<const Index> neighbors,
                               std::span<const double> weights) {
  const Index size = Index(starts.size()) - 1;
  require_that(size > 0 && size <= INT32_MAX && starts[0] == 0 && std::ranges::is_sorted(starts) &&
                   starts[size] == Index(neighbors.size()) && neighbors.size() == weights.size(),
               "the graph is not a valid CSR matrix");
  Precision precision;
  precision.diagonal_.resize(size);
  precision.starts_ = {0};
  precision.starts_.reserve(size + 1);
  precision.neighbors_.reserve(neighbors.size() + lookahead);
  precision.edges_.reserve(neighbors.size() / 2);
  precision.weights_.reserve(weights.size());
  for (Index t = 0; t < size; ++t) {
    for (Index at = starts[t]; at < starts[t + 1]; ++at) {
      require_that(neighbors[at] >= 0 && neighbors[at] < size, "the graph is not square");
      require_that(weights[at] >= 0, "the graph has a negative or NaN weight");
      if (neighbors[at] == t) continue;
      precision.diagonal_[t] += weights[at];
      if (neighbors[at] < t) precision.edges_.emplace_back(t, precision.neighbors_.size());
      precision.neighbors_.push_back(std::int32_t(neighbors[at]));
      precision.weights_.push_back(weights[at]);
    }
    precision.starts_.push_back(Index(precision.neighbors_.size()));
  }
  precision.neighbors_.resize(precision.neighbors_.size() + lookahead);
  precision.finish();
  return precision;
}

void Precision::finish() {
  row_sums_.resize(size()), bound_.resize(size());
  bool chain = !is_graph() && bands_.rows() == 1;
  double largest = 0, total = 0;
  for (Index t = 0; t < size(); ++t) {
    const double own = diagonal_[t];
    double sum = is_graph() ? 0 : own, links = 0;  // A Laplacian's rows add up to zero.
    for (Index b = 0; b < bands_.rows(); ++b) {
      const double before = t > b ? bands_(b, t - b - 1) : 0, after = bands_(b, t);
      sum += before + after, links += std::abs(before) + std::abs(after);
    }
    require_that(is_finite(sum) && is_finite(own) && own >= 0,
                 "the precision matrix must be finite, with a nonnegative diagonal");
    // A rounded zero would be magnified by a large weight.
    row_sums_[t] = std::abs(sum) < 1e-14 * own ? 0 : sum;
    chain = chain && bands_(0, t) <= 0 && row_sums_[t] >= 0;
    bound_[t] = std::max(own, (own + links) / 2);
    largest = std::max(largest, bound_[t]), total += bound_[t];
  }
  chain_ = chain;
  stiffness_ = is_graph() ? total / size() : largest;
}

double Precision::neighbor_sum(Index t, const double* w) const {
  double sum = 0;
  for (Index b = 0; b < bands_.rows(); ++b) {
    if (t > b) sum += bands_(b, t - b - 1) * w[t - b - 1];
    if (t + b + 1 < size()) sum += bands_(b, t) * w[t + b + 1];
  }
  if (!starts_.empty())
    for (Index at = starts_[t]; at < starts_[t + 1]; ++at) sum -= weights_[at] * w[neighbors_[at]];
  return sum;
}

void Precision::multiply(const double* w, double* positive, double* negative) const {
  const Index n = size();
  for (Index t = 0; t < n; ++t) {
    positive[t] = diagonal_[t] * w[t];
    negative[t] = starts_.empty() ? 0 : -neighbor_sum(t, w);
  }
  for (Index b = 1; b <= bands_.rows(); ++b) {
    const double* band = bands_.row(b - 1);
    for (const auto& [to, from] : {std::pair<Index, Index>{0, b}, {b, 0}}) {
      for (Index t = 0; t + b < n; ++t) {
        const double size = std::abs(band[t]), half = 0.5 * w[t + from];
        positive[t + to] += (size + band[t]) * half;
        negative[t + to] += (size - band[t]) * half;
      }
    }
  }
}

void Precision::product(View<const double> w, View<double> out) const {
  require_that(w.rows == size() && out.rows == size() && w.cols == out.cols,
               "w and out must have a row for each frame, and equally many columns");
  kernels<ChainKernels>().product(
      {diagonal_.data(), bands_.view(), is_graph() ? starts_.data() : nullptr, neighbors_.data(),
       weights_.data()},
      w, out);
}

double Precision::energy(const double* w) const {
  const auto square = [](double x) { return x * x; };
  double sum = sum_of(size(), [&](Index t) { return row_sums_[t] * square(w[t]); });
  for (Index b = 1; b <= bands_.rows(); ++b)
    sum -= sum_of(size() - b, [&](Index t) { return bands_(b - 1, t) * square(w[t] - w[t + b]); });
  sum += sum_of(Index(edges_.size()), [&](Index edge) {
    const auto [t, at] = edges_[edge];
    return weights_[at] * square(w[t] - w[neighbors_[at]]);
  });
  return std::max(sum, 0.0);
}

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
