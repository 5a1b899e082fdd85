#include <algorithm>
#include <limits>

#include "testing.hpp"

namespace pynmf::testing {
namespace {

template <class T>
double local_cost(View<const T> a, Index i, View<const T> b, Index j) {
  double sum = 0;
  for (Index k = 0; k < a.cols; ++k) sum += std::pow(double(a(i, k)) - b(j, k), 2);
  return sum;
}

template <class T>
double literal_cost(View<const T> a, View<const T> b, Index radius) {
  const Index n = a.rows, m = b.rows;
  Matrix total(n + 1, m + 1, std::numeric_limits<double>::infinity());
  total(0, 0) = 0;
  for (Index i = 0; i < n; ++i)
    for (Index j = 0; j < m; ++j)
      if (radius < 0 || (j - i >= -radius - std::max<Index>(0, n - m) &&
                         j - i <= radius + std::max<Index>(0, m - n)))
        total(i + 1, j + 1) =
            local_cost(a, i, b, j) + std::min({total(i, j), total(i, j + 1), total(i + 1, j)});
  return total(n, m);
}

template <class T>
void check_pairs(double tolerance) {
  for (const auto& [n, m, dim] : {std::array<Index, 3>{1, 1, 1},
                                  {1, 9, 2},
                                  {17, 5, 1},
                                  {65, 67, 3},
                                  {33, 40, 19},
                                  {70, 4, 9},
                                  {14, 13, 50},
                                  {41, 70, 530},
                                  {150, 131, 1}})
    for (const Index radius : {-1, 0, 3, 40}) {
      const Random<T> first(n, dim, 1), second(m, dim, 2);
      const auto a = first.view(), b = second.backwards();
      const double expected = literal_cost(a, b, radius);
      const DtwResult result = dtw(a, b, {.radius = radius});
      double along = 0;
      for (const auto& [i, j] : result.path) along += local_cost(a, i, b, j);
      CHECK(close(result.cost, expected, tolerance) && close(along, expected, tolerance));
      CHECK(close(dtw_distance(a, b, {.radius = radius}), std::sqrt(expected), tolerance));
      CHECK(dtw(a, b, {.radius = radius, .path_memory = 256}).path == result.path);
    }
}

template <class T>
void check_batches() {
  const Index count = 19;
  const Random<T> frames(count + 30, 2);
  std::vector<View<const T>> series;
  for (Index p = 0; p < count; ++p) series.push_back(frames.view().block(p, 0, 29 + p % 3, 2));
  for (const auto metric :
       {DtwMetric::squared, DtwMetric::absolute, DtwMetric::euclidean, DtwMetric::cosine})
    for (const auto steps : {DtwSteps::symmetric1, DtwSteps::symmetric2, DtwSteps::asymmetric}) {
      const DtwOptions options{.radius = 6, .metric = metric, .steps = steps, .penalty = 0.5};
      Matrix all(count, count), nearest(count, 2);
      std::vector<Index> indices(2 * count);
      dtw_matrix(series, series, all.view(), options);
      dtw_nearest(series, series, {indices.data(), count, 2}, nearest.view(), options);
      for (Index p = 0; p < count; ++p) {
        CHECK(all(p, 3) == dtw_distance(series[p], series[3], options));
        CHECK(all(p, indices[2 * p + 1]) == nearest(p, 1));
        std::sort(all.row(p), all.row(p) + count);
        CHECK(all(p, 1) == nearest(p, 1));
      }
    }
}

template <class T>
void check_search() {
  // A pair and a batch take different kernels, whose last bits may differ.
  const double rounding = 8 * std::numeric_limits<T>::epsilon();
  for (const auto& [length, dim] : {std::array<Index, 2>{1, 1}, {2, 3}, {9, 1}, {33, 2}, {70, 1}})
    for (const Index radius : {-1, 0, 9}) {
      const Random<T> pattern(length, dim, 1), series(length + 150, dim, 2);
      const DtwOptions warp{.radius = radius};
      std::vector<double> all;
      for (Index start = 0; start <= 150; ++start)
        all.push_back(
            dtw_distance(pattern.view(), series.backwards().block(start, 0, length, dim), warp));
      const auto found = dtw_search(pattern.view(), series.backwards(), {warp, 2, false});
      const auto best = std::min_element(all.begin(), all.end());
      CHECK(found.size() == 2 && found[0].start == best - all.begin() &&
            close(found[0].distance, *best, rounding));
      CHECK(std::abs(found[1].start - found[0].start) >= length &&
            close(found[1].distance, all[found[1].start], rounding));

      Random<T> louder(length, dim);
      for (Index i = 0; i < length * dim; ++i) louder.values[i] = 2 * series.values[150 * dim + i];
      CHECK(dtw_search(louder.view(), series.view(), {warp})[0].distance == 0);
    }
}

// Two families of series, far apart, with unequal lengths.
template <class T>
void check_groups() {
  Random<T> values(400, 1);
  for (Index i = 200; i < 400; ++i) values.values[i] += 5000;
  std::vector<View<const T>> series;
  for (Index p = 0; p < 22; ++p)
    series.push_back(values.view().block(p % 2 * 200 + 7 * p, 0, 17 + p % 5, 1));
  for (const Index radius : {-1, 1}) {
    const DtwClusters found = dtw_kmeans(series, {.warp = {.radius = radius}, .n_clusters = 2});
    double inertia = 0;
    for (Index p = 0; p < 22; ++p) {
      CHECK((found.labels[p] == found.labels[0]) == (p % 2 == 0));
      const Matrix member(series[p]);
      inertia += literal_cost(member.view(), found.centers[found.labels[p]].view(), radius);
    }
    CHECK(found.converged && close(found.inertia, inertia, 1e-5));
  }
  CHECK(dtw_average(series).rows() == 19);
  const View<const T> pair[] = {series[0], series[5]};
  const Matrix mean = dtw_average(pair, {.warp = {.radius = 0}});
  CHECK(close(mean(16, 0), (pair[0](16, 0) + pair[1](16, 0)) / 2, 1e-6));
}

}  // namespace

TEST(dtw_follows_the_recurrence) {
  check_pairs<double>(1e-12);
  check_pairs<float>(1e-5);
}

TEST(dtw_batches_equal_single_calls) {
  check_batches<double>();
  check_batches<float>();
}

TEST(dtw_search_finds_the_best_window) {
  check_search<double>();
  check_search<float>();
}

TEST(dtw_averages_and_clusters) {
  check_groups<double>();
  check_groups<float>();
}

TEST(dtw_of_bytes_is_exact) {
  const Random<std::uint8_t> a(7, 1030, 1), b(11, 1030, 2);
  for (const Index radius : {-1, 0})
    CHECK(dtw(a.view(), b.backwards(), {.radius = radius}).cost ==
          literal_cost(a.view(), b.backwards(), radius));
}

TEST(dtw_finds_a_subsequence) {
  const Random<double> series(90, 2);
  const DtwResult result =
      dtw(series.view().block(37, 0, 20, 2), series.view(), {.open_begin = true, .open_end = true});
  CHECK(result.cost == 0 && result.path.front()[1] == 37 && result.path.back()[1] == 56);
}

TEST(dtw_takes_a_cost_matrix) {
  const double costs[] = {0, 1, 5, 4, 3, 0};
  CHECK(dtw_from_costs(View<const double>{costs, 2, 3}, {.penalty = 0.5}).cost == 1.5);
}

TEST(dtw_gives_the_same_path_on_any_number_of_threads) {
  const Random<float> a(3000, 1, 1), b(2900, 1, 2);
  CHECK(dtw(a.view(), b.view(), {}, {.threads = 1}).path ==
        dtw(a.view(), b.view(), {}, {.threads = 3}).path);
  CHECK_THROWS(Cancelled, dtw(a.view(), b.view(), {}, cancelled));
}

TEST(dtw_refuses_bad_series) {
  Random<double> a(10, 1), wider(10, 2);
  CHECK_THROWS(std::invalid_argument, dtw(a.view(), wider.view()));
  CHECK_THROWS(std::invalid_argument, dtw(a.view(), View<const double>{nullptr, 0, 1}));
  const View<const double> group[] = {a.view()};
  CHECK_THROWS(std::invalid_argument, dtw_search(a.view(), a.view(), {.k = 0}));
  CHECK_THROWS(std::invalid_argument, dtw_search(a.view(), a.view(), {.warp = {.open_end = true}}));
  CHECK_THROWS(std::invalid_argument, dtw_average(group, {.warp = {.metric = DtwMetric::cosine}}));
  CHECK_THROWS(std::invalid_argument, dtw_average(SeriesList<double>()));
  CHECK_THROWS(std::invalid_argument, dtw_kmeans(group, {.n_clusters = 2}));
  a.values[4] = std::nan("");
  CHECK_THROWS(std::invalid_argument, dtw_distance(a.view(), a.view()));
}

}  // namespace pynmf::testing
