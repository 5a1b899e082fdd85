// The start of a barycentre. Steps on small batches are cheap, and their noise shakes the centre
// out of poor local minima.
#include <utility>

#include "dtw/average.hpp"

namespace pynmf::warping {
namespace {

// Adds `weight` times the series, stretched evenly to the length of `sum`.
template <class T>
void add_stretched(View<const T> series, double weight, Matrix& sum) {
  const double pace = double(series.rows - 1) / double(std::max<Index>(sum.rows() - 1, 1));
  for (Index i = 0; i < sum.rows(); ++i) {
    const Index j = Index(i * pace), next = std::min(j + 1, series.rows - 1);
    for (Index k = 0; k < series.cols; ++k)
      sum(i, k) += weight * std::lerp(double(series(j, k)), double(series(next, k)), i * pace - j);
  }
}

// Up to `count` evenly spaced series, which move on by one with each round.
template <class T>
std::vector<View<const T>> batch_of(SeriesList<T> series, std::size_t count, std::size_t round) {
  std::vector<View<const T>> batch(std::min(count, series.size()));
  for (std::size_t p = 0; p < batch.size(); ++p)
    batch[p] = series[(p * series.size() / batch.size() + round) % series.size()];
  return batch;
}

// Which of some series has the least sum of costs to the others.
template <class T>
Index most_central(const std::vector<View<const T>>& series,
                   const std::vector<View<const T>>& others, const DtwOptions& options,
                   const Execution& execution) {
  Matrix distances(series.size(), others.size());
  dtw_matrix(series, others, distances.view(), options, execution);
  std::vector<double> roots;
  for (Index p = 0; p < distances.rows(); ++p)
    roots.push_back(root_sum_of_squares({distances.row(p), others.size()}));
  return std::ranges::min_element(roots) - roots.begin();
}

}  // namespace

// The plain mean blurs features that are far apart in time, and a medoid keeps its own quirks. A
// few steps from each show which is the better.
template <class T>
Center<T> first_center(SeriesList<T> series, const DtwOptions& options,
                       const Execution& execution) {
  std::vector<Index> lengths;
  for (const View<const T> member : series) lengths.push_back(member.rows);
  std::ranges::sort(lengths);
  Matrix mean(lengths[lengths.size() / 2], series[0].cols), medoid = mean;
  for (const View<const T> member : series) add_stretched(member, 1 / double(series.size()), mean);
  const auto sample = batch_of(series, 8, 0);
  add_stretched(sample[most_central(sample, sample, options, execution)], 1, medoid);

  Center<T> starts[] = {Center<T>(std::as_const(mean).view()),
                        Center<T>(std::as_const(medoid).view())};
  std::size_t round = 0;
  for (; round < 3; ++round)
    for (Center<T>& start : starts) start.leap(batch_of(series, 4, round), options, execution);
  Center<T>& center = starts[most_central<T>({starts[0].view(), starts[1].view()},
                                             batch_of(series, 16, round), options, execution)];
  for (const std::size_t size : {4, 4, 4, 4, 8, 8, 8, 8, 16, 16})
    if (size < series.size()) center.leap(batch_of(series, size, round++), options, execution);
  return center;
}

template Center<float> first_center(SeriesList<float>, const DtwOptions&, const Execution&);
template Center<double> first_center(SeriesList<double>, const DtwOptions&, const Execution&);

}  // namespace pynmf::warping
