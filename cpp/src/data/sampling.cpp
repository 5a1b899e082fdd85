#include "data/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "fit/random.hpp"
#include "linalg/dense.hpp"
#include "linalg/sums.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// The sure columns are taken as they are. The others' chances are laid end to end, and one point
// is drawn in each unit of that line.
Sample draw(const std::vector<double>& importance, Index size) {
  const Index cols = std::ssize(importance);
  double rate = size / sum_of(cols, [&](Index j) { return importance[j]; });
  for (int round = 0; round < 3; ++round)
    rate *= size / sum_of(cols, [&](Index j) { return std::min(1.0, rate * importance[j]); });

  Sample sample;
  Random random(size);
  double end = 0, point = random.uniform();
  for (Index j = 0, drawn = 0; j < cols; ++j) {
    const double chance = std::min(1.0, rate * importance[j]);
    int hits = chance == 1;
    if (chance < 1)
      for (end += chance; point <= end; point = ++drawn + random.uniform()) ++hits;
    if (hits > 0) sample.columns.push_back(j), sample.scales.push_back(std::sqrt(hits / chance));
  }
  return sample;
}

}  // namespace

std::vector<std::shared_ptr<Source>> nested_samples(Source& source, std::vector<double> importance,
                                                    const std::vector<Index>& strides,
                                                    const Execution& execution) {
  std::vector<std::shared_ptr<Source>> samples(strides.size());
  Source* parent = &source;
  for (Index n = std::ssize(strides) - 1; n >= 0; --n) {
    const Sample sample = draw(importance, source.layout.cols / strides[n]);
    if (!(parent = (samples[n] = parent->sample(sample, execution)).get())) return {};
    for (size_t j = 0; j < sample.columns.size(); ++j)
      importance[j] = importance[sample.columns[j]] * sample.scales[j] * sample.scales[j];
    importance.resize(sample.columns.size());
  }
  return samples;
}

void add_leverages(const Matrix& factor, const Matrix& gram, std::vector<double>& importance,
                   const Execution& execution) {
  constexpr Index width = 512;
  const Matrix inverted = safe_inverse(gram, 1e-6, execution);
  const Index rank = factor.rows(), cols = factor.cols(), blocks = ceil_div(cols, width);
  const int threads = team_size(execution, blocks, (4.0 * rank + 60) * factor.size());
  parallel_for(execution, blocks, threads, [&](Index block, int) {
    const Index first = block * width, count = std::min(width, cols - first);
    const Matrix dual = multiply(inverted.view(), factor.view().block(0, first, rank, count), {1});
    std::vector<double> sums(count);
    for (Index k = 0; k < rank; ++k)
      for (Index j = 0; j < count; ++j) sums[j] += dual(k, j) * factor(k, first + j);
    for (Index j = 0; j < count; ++j) importance[first + j] += std::max(0.0, sums[j]) * cols / rank;
  });
}

}  // namespace pynmf
