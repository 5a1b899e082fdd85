// Exact dynamic time warping.
//
// A series is a View with one row a frame: {data, length, 1} is a scalar series. Sums are kept in
// the precision of the input, but in double for a long series of floats. Results do not depend on
// the number of threads. Bad arguments throw std::invalid_argument.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"
#include "pynmf/view.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// The cost of matching frame x with frame y.
enum class DtwMetric {
  squared,    ///< |x - y|^2
  absolute,   ///< The sum of |x_k - y_k|.
  euclidean,  ///< |x - y|
  cosine,     ///< 1 - cos(x, y). A zero frame costs 0 against another, and 1 against the rest.
};

/// The cells from which a path may reach (i, j). Ties go to the first listed.
enum class DtwSteps {
  symmetric1,  ///< (i-1, j-1), (i-1, j) or (i, j-1).
  symmetric2,  ///< The same, but the diagonal step counts the cost of (i, j) twice.
  asymmetric,  ///< (i-1, j-1), (i-1, j) or (i-1, j-2): each frame of a is matched once.
};

struct DtwOptions {
  /// Sakoe-Chiba band: for lengths n and m, -radius - max(0, n-m) <= j-i <= radius + max(0, m-n).
  /// Negative for none. If m > n and one end is open, the band is that around the diagonal through
  /// the closed corner. With both ends open it is refused.
  Index radius = -1;
  /// Itakura band: seen from both corners, the path's slope stays within this factor (at least 1)
  /// of the diagonal's. 0 for none.
  double max_slope = 0;
  DtwMetric metric = DtwMetric::squared;
  DtwSteps steps = DtwSteps::symmetric1;
  /// Added to the cost for each step that is not diagonal.
  double penalty = 0;
  /// The path may begin, or end, at any frame of b. It always covers all of a. Under
  /// symmetric2 and a closed beginning, the end j is that of the least cost / (n + j + 1).
  bool open_begin = false;
  bool open_end = false;
  /// About how many bytes to spend on finding the path. Less takes longer, and changes no result.
  Index path_memory = Index(64) << 20;
};

struct DtwResult {
  /// The matched frames (i, j) of a and b, in order.
  std::vector<std::array<Index, 2>> path;
  /// The sum of local costs and penalties along the path.
  double cost = 0;
  /// The root of the cost under DtwMetric::squared; otherwise the cost itself.
  double distance = 0;
};

/// The cheapest path between two series.
DtwResult dtw(View<const double> a, View<const double> b, const DtwOptions& = {},
              const Execution& = {});
DtwResult dtw(View<const float> a, View<const float> b, const DtwOptions& = {},
              const Execution& = {});

/// The cheapest path through the caller's local costs, which may be negative. Infinity forbids a
/// cell. The metric is not used, and the distance is the cost.
DtwResult dtw_from_costs(View<const double> costs, const DtwOptions& = {}, const Execution& = {});
DtwResult dtw_from_costs(View<const float> costs, const DtwOptions& = {}, const Execution& = {});

/// dtw(a, b).distance, in memory proportional to the series.
double dtw_distance(View<const double> a, View<const double> b, const DtwOptions& = {},
                    const Execution& = {});
double dtw_distance(View<const float> a, View<const float> b, const DtwOptions& = {},
                    const Execution& = {});

/// For 8-bit frames. The result is that of copies in double; large frames are compared in integers.
DtwResult dtw(View<const std::uint8_t> a, View<const std::uint8_t> b, const DtwOptions& = {},
              const Execution& = {});
double dtw_distance(View<const std::uint8_t> a, View<const std::uint8_t> b, const DtwOptions& = {},
                    const Execution& = {});

/// Series of any lengths, with frames of one size.
template <class T>
using SeriesList = std::span<const View<const T>>;

/// Sets distances(p, q) to dtw_distance(a[p], b[q]), bit for bit: so subspans give any block of the
/// matrix. When a and b are the same span and the options are symmetric, half the work is saved.
void dtw_matrix(SeriesList<double> a, SeriesList<double> b, View<double> distances,
                const DtwOptions& = {}, const Execution& = {});
void dtw_matrix(SeriesList<float> a, SeriesList<float> b, View<double> distances,
                const DtwOptions& = {}, const Execution& = {});

/// Fills row p of `indices` and `distances` with the candidates nearest to queries[p], one a
/// column, nearest first. The answer is that of sorting dtw_matrix; ties go to the lower index.
void dtw_nearest(SeriesList<double> queries, SeriesList<double> candidates, View<Index> indices,
                 View<double> distances, const DtwOptions& = {}, const Execution& = {});
void dtw_nearest(SeriesList<float> queries, SeriesList<float> candidates, View<Index> indices,
                 View<double> distances, const DtwOptions& = {}, const Execution& = {});

// The calls below take a band and a penalty. They refuse other metrics, other steps and open ends.

struct DtwSearchOptions {
  DtwOptions warp = {};
  /// The most matches to find.
  Index k = 1;
  /// Gives each dimension of the pattern, and of each window, mean 0 and variance 1. One that is
  /// constant becomes zeros.
  bool normalize = true;
};

struct DtwMatch {
  Index start = 0;
  double distance = 0;
};

/// The windows of `series`, as long as the pattern, that are nearest to it. Each is the nearest of
/// those that overlap none before it; ties go to the earlier. Fewer than k if none is left.
std::vector<DtwMatch> dtw_search(View<const double> pattern, View<const double> series,
                                 const DtwSearchOptions& = {}, const Execution& = {});
std::vector<DtwMatch> dtw_search(View<const float> pattern, View<const float> series,
                                 const DtwSearchOptions& = {}, const Execution& = {});

struct DtwAverageOptions {
  DtwOptions warp = {};
  /// The first guess, which sets the length. Without data, the result has the median length.
  View<const double> init = {};
  Index max_iter = 100;
  /// Stops when an iteration lowers the sum of costs by at most this share of it.
  double tol = 1e-5;
};

/// A series whose sum of costs to the others is a local minimum, by barycentre averaging.
Matrix dtw_average(SeriesList<double> series, const DtwAverageOptions& = {}, const Execution& = {});
Matrix dtw_average(SeriesList<float> series, const DtwAverageOptions& = {}, const Execution& = {});

struct DtwKMeansOptions {
  DtwOptions warp = {};
  Index n_clusters = 8;
  /// How many starts to try. The least inertia wins.
  Index n_init = 1;
  Index max_iter = 100;
  /// Stops when no series changes cluster, and the inertia falls by at most this share of it.
  double tol = 1e-4;
  std::uint64_t seed = 0;
};

struct DtwClusters {
  /// Each has the median length of its first members.
  std::vector<Matrix> centers;
  /// The nearest centre to each series, as dtw_nearest finds it.
  std::vector<Index> labels;
  /// The sum of the costs from the series to their centres.
  double inertia = 0;
  Index iterations = 0;
  bool converged = false;
};

/// k-means with barycentres for means, from a k-means++ start.
DtwClusters dtw_kmeans(SeriesList<double> series, const DtwKMeansOptions& = {},
                       const Execution& = {});
DtwClusters dtw_kmeans(SeriesList<float> series, const DtwKMeansOptions& = {},
                       const Execution& = {});

}  // namespace pynmf
#pragma GCC visibility pop
