// The calls on one pair.
#include "dtw/series.hpp"
#include "dtw/sweep.hpp"

namespace pynmf {
namespace {

using namespace warping;

template <class T>
DtwResult warp_series(View<const T> a, View<const T> b, const DtwOptions& options, bool with_path,
                      const Execution& execution) {
  check_options(options);
  check_shape(a.rows, a.cols, {"a"});
  check_shape(b.rows, b.cols, {"b"});
  check_same_dims(a.cols, {"a"}, b.cols, {"b"});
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

template <class T>
DtwResult warp_costs(View<const T> costs, const DtwOptions& options, const Execution& execution) {
  check_options(options);
  check_shape(costs.rows, costs.cols, {"costs"});
  DtwResult result = Sweep<T>(costs, options, execution).solve(true);
  if (!std::isfinite(result.cost))
    refuse("costs admits no path of finite cost: each meets infinity, or its sum overflows");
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

}  // namespace pynmf
