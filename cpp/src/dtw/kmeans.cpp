// k-means under DTW. Labels and centres are improved in turn, and neither raises the inertia.
#include "dtw/average.hpp"
#include "dtw/seeds.hpp"
#include "dtw/window.hpp"

namespace pynmf {
namespace {

using namespace warping;

// More steps would be spent on members that may yet leave.
constexpr Index steps_per_assignment = 2;

template <class T>
class KMeans {
 public:
  KMeans(SeriesList<T> series, const DtwKMeansOptions& options, const Execution& execution)
      : series_(series),
        count_(series.size()),
        options_(options),
        execution_(execution),
        labels_(count_),
        distances_(count_) {}

  // Call it once.
  DtwClusters run(Random& random) {
    const Seeds seeds = choose_seeds(series_, options_, random, execution_);
    label(seeds.distances.view().transposed());
    // The seeds split the series, but are often far from the middle of their groups.
    const auto members = groups();
    for (Index c = 0; c < options_.n_clusters; ++c)
      centers_.push_back(members[c].empty()
                             ? Center<T>(series_[seeds.indices[c]])
                             : first_center<T>(members[c], options_.warp, execution_));
    assign();
    DtwClusters result;
    while (!result.converged && result.iterations < options_.max_iter) {
      const std::vector<Index> labels = labels_;
      const double before = spread();
      move_centers();
      assign();
      ++result.iterations;
      result.converged = labels == labels_ && has_settled(before, spread(), options_.tol);
    }
    for (const Center<T>& center : centers_) result.centers.emplace_back(center.view());
    result.labels = labels_;
    result.inertia = spread() * spread();
    return result;
  }

  // The root of the inertia.
  double spread() const { return root_sum_of_squares(distances_); }

 private:
  std::vector<std::vector<View<const T>>> groups() const {
    std::vector<std::vector<View<const T>>> members(options_.n_clusters);
    for (Index p = 0; p < count_; ++p) members[labels_[p]].push_back(series_[p]);
    return members;
  }

  // A centre without members moves to the series that is farthest from its own.
  void move_centers() {
    const auto members = groups();
    for (std::size_t c = 0; c < centers_.size(); ++c) {
      if (members[c].empty()) {
        const auto farthest = std::ranges::max_element(distances_);
        centers_[c] = Center<T>(series_[farthest - distances_.begin()]);
        *farthest = 0;
      } else {
        centers_[c].settle(members[c], options_.warp, steps_per_assignment, options_.tol,
                           execution_);
      }
    }
  }

  void assign() {
    std::vector<View<const T>> centers;
    for (const Center<T>& center : centers_) centers.push_back(center.view());
    Matrix found(count_, centers.size());
    dtw_matrix(series_, centers, found.view(), options_.warp, execution_);
    label(found.view());
  }

  // Given the distances from each series to each centre.
  void label(View<const double> found) {
    for (Index p = 0; p < count_; ++p) {
      labels_[p] = 0;
      for (Index c = 1; c < found.cols; ++c)
        if (found(p, c) < found(p, labels_[p])) labels_[p] = c;
      distances_[p] = found(p, labels_[p]);
    }
  }

  const SeriesList<T> series_;
  const Index count_;
  const DtwKMeansOptions& options_;
  const Execution& execution_;
  std::vector<Center<T>> centers_;
  std::vector<Index> labels_;
  std::vector<double> distances_;
};

template <class T>
DtwClusters kmeans(SeriesList<T> series, const DtwKMeansOptions& options,
                   const Execution& execution) {
  check_plain_options(options.warp, "dtw_kmeans");
  checked_group(series, "X", options.warp, options.max_iter, options.tol);
  if (options.n_clusters < 1 || options.n_clusters > Index(series.size()))
    refuse("n_clusters must be from 1 to the number of series, ", series.size(), "; got ",
           options.n_clusters);
  if (options.n_init < 1) refuse("n_init must be at least 1; got ", options.n_init);
  Random random(options.seed);
  DtwClusters best;
  double least = 0;
  for (Index start = 0; start < options.n_init; ++start) {
    KMeans<T> fit(series, options, execution);
    DtwClusters result = fit.run(random);
    if (start == 0 || fit.spread() < least) best = std::move(result), least = fit.spread();
  }
  return best;
}

}  // namespace

DtwClusters dtw_kmeans(SeriesList<double> series, const DtwKMeansOptions& options,
                       const Execution& execution) {
  return kmeans(series, options, execution);
}

DtwClusters dtw_kmeans(SeriesList<float> series, const DtwKMeansOptions& options,
                       const Execution& execution) {
  return kmeans(series, options, execution);
}

}  // namespace pynmf
