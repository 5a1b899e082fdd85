#include "dtw/seeds.hpp"

#include <numeric>

#include "dtw/series.hpp"

namespace pynmf::warping {
namespace {

// How many draws try to replace a seed, for each seed.
constexpr Index swaps_per_seed = 3;

// For each series, its costs to the nearest two of the first `count` seeds. They are in units of
// the highest cost to a nearest seed, which keeps them in range.
struct Costs {
  Costs(const Matrix& distances, Index count)
      : owner(distances.cols()), first(distances.cols(), infinity<double>), second(first) {
    for (Index c = 0; c < count; ++c)
      for (Index p = 0; p < distances.cols(); ++p) {
        second[p] = std::min(second[p], std::max(first[p], distances(c, p)));
        if (distances(c, p) < first[p]) first[p] = distances(c, p), owner[p] = c;
      }
    unit = std::ranges::max(first);
    for (double& value : first) value = of(value);
    for (double& value : second) value = of(value);
  }

  double of(double distance) const {
    return distance == unit ? 1 : (distance / unit) * (distance / unit);
  }

  // A series, with a chance in proportion to its cost.
  Index draw(Random& random) const {
    std::vector<double> sums(first.size());
    std::partial_sum(first.begin(), first.end(), sums.begin());
    return std::ranges::lower_bound(sums, random.uniform() * sums.back()) - sums.begin();
  }

  // The seed whose replacement by a series at these distances lowers the inertia most, or -1.
  Index worth_replacing(const double* distances, Index count) const {
    std::vector<double> losses(count);
    double gain = 0;
    for (std::size_t p = 0; p < first.size(); ++p) {
      const double cost = of(distances[p]), kept = std::min(cost, first[p]);
      gain += first[p] - kept;
      losses[owner[p]] += std::min(cost, second[p]) - kept;
    }
    const auto least = std::ranges::min_element(losses);
    return *least < gain ? least - losses.begin() : -1;
  }

  std::vector<Index> owner;
  std::vector<double> first, second;
  double unit;
};

}  // namespace

template <class T>
Seeds choose_seeds(SeriesList<T> series, const DtwKMeansOptions& options, Random& random,
                   const Execution& execution) {
  const Index k = options.n_clusters, count = series.size();
  Seeds seeds{std::vector<Index>(k), Matrix(k, count)};
  Matrix found(1, count);
  Costs costs(seeds.distances, 0);
  for (Index round = 0; round < (1 + swaps_per_seed) * k; ++round) {
    const Index drawn = costs.draw(random);
    dtw_matrix(series.subspan(drawn, 1), series, found.view(), options.warp, execution);
    const Index place = round < k ? round : costs.worth_replacing(found.data(), k);
    if (place < 0) continue;
    seeds.indices[place] = drawn;
    std::copy_n(found.data(), count, seeds.distances.row(place));
    costs = Costs(seeds.distances, std::min(round + 1, k));
  }
  return seeds;
}

template Seeds choose_seeds(SeriesList<float>, const DtwKMeansOptions&, Random&, const Execution&);
template Seeds choose_seeds(SeriesList<double>, const DtwKMeansOptions&, Random&, const Execution&);

}  // namespace pynmf::warping
