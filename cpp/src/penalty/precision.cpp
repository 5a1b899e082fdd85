#include "pynmf/precision.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/sparse_kernels.hpp"
#include "linalg/sums.hpp"
#include "penalty/chain_kernels.hpp"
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
  kernels<ChainKernels>().product(stencil(), w, out);
}

Stencil Precision::stencil() const {
  return {diagonal_.data(), bands_.view(), is_graph() ? starts_.data() : nullptr, neighbors_.data(),
          weights_.data()};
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

}  // namespace pynmf
