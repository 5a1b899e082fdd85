#include "dtw/window.hpp"

#include <cmath>

#include "dtw/series.hpp"

namespace pynmf::warping {

void check_options(const DtwOptions& options) {
  if (!(options.penalty >= 0 && std::isfinite(options.penalty)))
    refuse("penalty must be finite and at least 0; got ", options.penalty);
  if (options.max_slope != 0 && !(options.max_slope >= 1 && std::isfinite(options.max_slope)))
    refuse("max_slope must be finite and at least 1; got ", options.max_slope);
  if (options.max_slope != 0 && (options.open_begin || options.open_end))
    refuse("max_slope pins both ends of the path; with open_begin or open_end, use radius");
  if (options.radius >= 0 && options.open_begin && options.open_end)
    refuse(
        "radius needs a closed end to measure from, but open_begin and open_end are both set; "
        "to limit the warp, use dtw_search, a penalty or asymmetric steps");
  if (options.path_memory < 0) refuse("path_memory must be at least 0; got ", options.path_memory);
  if (unsigned(options.metric) > unsigned(DtwMetric::cosine)) refuse("metric is not a DtwMetric");
  if (unsigned(options.steps) > unsigned(DtwSteps::asymmetric)) refuse("steps is not a DtwSteps");
}

void check_plain_options(const DtwOptions& options, const char* call) {
  check_options(options);
  if (options.metric != DtwMetric::squared || options.steps != DtwSteps::symmetric1 ||
      !is_symmetric(options))
    refuse(call, " needs the squared metric, symmetric1 steps and closed ends");
}

Window::Window(Index rows, Index cols, const DtwOptions& options)
    : rows_(rows), cols_(cols), reach_(rows, cols, options.radius) {
  // The band is widened to reach both corners, of which an open end needs only one.
  if (options.radius >= 0 && options.radius < cols && cols > rows) {
    if (options.open_end) reach_.above = options.radius;
    if (options.open_begin) reach_.below = options.radius - (cols - rows);
  }
  if (options.max_slope != 0) fit_parallelogram(options.max_slope);
  if (admits_path(options)) return;
  if (curved())
    refuse("max_slope=", options.max_slope, " admits no path between lengths ", rows, " and ", cols,
           " with these steps and radius; raise it");
  refuse("asymmetric steps admit no path from length ", rows, " to length ", cols,
         ", since they advance b by at most 2 frames; swap the series or open an end");
}

// (i, j) is inside if i / rows and j / cols are within a factor max_slope, counted from either
// corner. The test is the same when the series are swapped.
void Window::fit_parallelogram(double max_slope) {
  const auto too_high = [&](Index i, Index j) {
    return double(i * cols_) > max_slope * double(j * rows_);
  };
  const auto too_low = [&](Index i, Index j) {
    return double(j * rows_) > max_slope * double(i * cols_);
  };
  std::vector<std::int32_t> bounds(2 * rows_);
  for (Index i = 0, from = 0, to = 0; i < rows_; ++i) {
    const Index back = rows_ - 1 - i;
    while (from < cols_ && (too_high(i, from) || too_low(back, cols_ - 1 - from))) ++from;
    while (to < cols_ && !too_low(i, to) && !too_high(back, cols_ - 1 - to)) ++to;
    bounds[2 * i] = std::int32_t(std::max(from, first(i)));
    bounds[2 * i + 1] = std::int32_t(std::min(to - 1, last(i)));
  }
  bounds_ = std::move(bounds);
}

bool Window::admits_path(const DtwOptions& options) const {
  const bool asymmetric = options.steps == DtwSteps::asymmetric;
  if (!curved()) return !asymmetric || options.open_begin || options.open_end || cols_ < 2 * rows_;
  if (first(0) > 0 || last(0) < 0) return false;
  Index reach = asymmetric ? 0 : last(0);  // The last column that a path can get to in a row.
  for (Index i = 1; i < rows_; ++i) {
    if (first(i) > std::min(last(i), reach + (asymmetric ? 2 : 1))) return false;
    reach = asymmetric ? std::min(reach + 2, last(i)) : last(i);
  }
  return reach == cols_ - 1;
}

}  // namespace pynmf::warping
