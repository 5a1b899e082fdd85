// The calls on one pair.
#include "dtw/bytes.hpp"
#include "dtw/series.hpp"
#include "dtw/sweep.hpp"

namespace pynmf {
namespace {

using namespace warping;

template <class T>
void check_pair(View<const T> a, View<const T> b, const DtwOptions& options) {
  check_options(options);
  check_shape(a.rows, a.cols, {"a"});
  check_shape(b.rows, b.cols, {"b"});
  check_same_dims(a.cols, {"a"}, b.cols, {"b"});
}

template <class T>
DtwResult warp_series(View<const T> a, View<const T> b, const DtwOptions& options, bool with_path,
                      const Execution& execution) {
  check_pair(a, b, options);
  const auto check_values = [&] { check_finite(a, {"a"}), check_finite(b, {"b"}); };
  // With few cells a frame the check is much of the work. A path that meets every frame shows a bad
  // value in its cost.
  const bool check_later = options.metric != DtwMetric::cosine && suits_diagonals(options) &&
                           breadth(a.rows, b.rows, options.radius) <= 128;
  if (!check_later) check_values();
  const Frames<T> x(a, options.metric), y(b, options.metric);
  DtwResult result = solve_pair(x.view, y.view, options, with_path, execution);
  if (check_later && !std::isfinite(result.distance)) check_values();
  return result;
}

DtwResult warp_bytes(Bytes a, Bytes b, const DtwOptions& options, bool with_path,
                     const Execution& execution) {
  check_pair(a, b, options);
  if (!suits_integers(a, b, options)) {
    const Matrix x(a), y(b);
    return warp_series(x.view(), y.view(), options, with_path, execution);
  }
  Buffer<double> memory;
  const View<const double> costs = integer_costs(a, b, options, memory, execution);
  DtwResult result = Sweep<double>(costs, options, execution).solve(with_path);
  result.distance = to_distance(result.cost, options.metric);
  return result;
}

// The cost of a path, added up in double.
template <class T>
double cost_along(const DtwResult& result, View<const T> costs, const DtwOptions& options) {
  const double diagonal_weight = options.steps == DtwSteps::symmetric2 ? 2 : 1;
  double sum = costs(result.path[0][0], result.path[0][1]);
  for (std::size_t step = 1; step < result.path.size(); ++step) {
    const auto [i, j] = result.path[step];
    const bool diagonal = result.path[step - 1] == std::array{i - 1, j - 1};
    sum += diagonal ? diagonal_weight * costs(i, j) : options.penalty + costs(i, j);
  }
  return sum;
}

template <class T>
DtwResult warp_costs(View<const T> costs, const DtwOptions& options, const Execution& execution) {
  check_options(options);
  check_shape(costs.rows, costs.cols, {"costs"});
  DtwResult result = Sweep<T>(costs, options, execution).solve(true);
  if (!std::isfinite(result.cost))
    refuse("costs admits no path of finite cost: each meets infinity, or its sum overflows");
  if (needs_double<T>(costs.rows, costs.cols, options))
    result.cost = cost_along(result, costs, options);
  result.distance = result.cost;
  return result;
}

}  // namespace

DtwResult dtw(View<const double> a, View<const double> b, const DtwOptions& options,
              const Execution& execution) {
  return warp_series(a, b, options, true, execution);
}

DtwResult dtw(View<const float> a, View<const float> b, const DtwOptions& options,
              const Execution& execution) {
  return warp_series(a, b, options, true, execution);
}

DtwResult dtw(Bytes a, Bytes b, const DtwOptions& options, const Execution& execution) {
  return warp_bytes(a, b, options, true, execution);
}

DtwResult dtw_from_costs(View<const double> costs, const DtwOptions& options,
                         const Execution& execution) {
  return warp_costs(costs, options, execution);
}

DtwResult dtw_from_costs(View<const float> costs, const DtwOptions& options,
                         const Execution& execution) {
  return warp_costs(costs, options, execution);
}

double dtw_distance(View<const double> a, View<const double> b, const DtwOptions& options,
                    const Execution& execution) {
  return warp_series(a, b, options, false, execution).distance;
}

double dtw_distance(View<const float> a, View<const float> b, const DtwOptions& options,
                    const Execution& execution) {
  return warp_series(a, b, options, false, execution).distance;
}

double dtw_distance(Bytes a, Bytes b, const DtwOptions& options, const Execution& execution) {
  return warp_bytes(a, b, options, false, execution).distance;
}

}  // namespace pynmf
