#include "dtw/average.hpp"

#include <deque>

#include "dtw/lanes.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace warping {

namespace {

// Along fixed paths the sum of costs is a parabola in each value, so any step short of twice the
// way to the mean lowers it. Going this far about halves the number of steps.
constexpr double overshoot = 1.6;

// Adds to each row of `sums` the differences of that frame's matches from it, and then their
// number.
template <class T>
void add_matches(View<const T> center, View<const T> member, const DtwResult& result,
                 Matrix& sums) {
  for (const auto& [i, j] : result.path) {
    for (Index k = 0; k < center.cols; ++k) sums(i, k) += double(member(j, k)) - center(i, k);
    ++sums(i, center.cols);
  }
}

}  // namespace

double root_sum_of_squares(std::span<const double> distances) {
  const double largest = std::ranges::max(distances);
  if (largest == 0 || !std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double distance : distances) sum += (distance / largest) * (distance / largest);
  return largest * std::sqrt(sum);
}

template <class T>
Collection<T> checked_group(SeriesList<T> series, const char* name, const DtwOptions& options,
                            Index max_iter, double tol) {
  if (series.empty()) refuse(name, " is empty: it must hold at least one series");
  if (max_iter < 1) refuse("max_iter must be at least 1; got ", max_iter);
  if (!nonnegative(tol)) refuse("tol must be finite and at least 0; got ", tol);
  Collection<T> group(series, name, series[0], name, options.metric);
  check_lengths(group, group, options);
  return group;
}

// The shares depend only on the number of members, and their sums are added in order.
template <class T>
double Center<T>::match(SeriesList<T> members, const DtwOptions& options,
                        const Execution& execution, Matrix& shifts) const {
  const View<const T> center = view();
  const Index count = members.size(), rows = center.rows;
  // Short series fill the lanes, and long ones are better spread over threads.
  const Index share_size = round_up((count + 31) / 32, rows <= longest_traced ? max_lanes : 1);
  const Index shares = (count - 1) / share_size + 1;
  const double cells =
      double(count * rows) * double(breadth(rows, members[0].rows, options.radius) + 16);
  const int threads = team_size(execution, shares, 4 * cells * double(dims_ + 1));
  std::deque<Lanes<T>> workers;
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(dims_, options);
  std::vector<DtwResult> all_results(threads * max_lanes);

  std::vector<Matrix> sums(shares);
  std::vector<double> distances(count);
  for_long_tasks(execution, shares, threads, [&](Index share, int thread, const Execution& own) {
    Lanes<T>& lanes = workers[thread];
    DtwResult* const results = &all_results[thread * max_lanes];
    sums[share] = Matrix(rows, dims_ + 1);
    const Index end = std::min((share + 1) * share_size, count);
    for (Index first = share * share_size; first < end; first += lanes.count()) {
      const SeriesList<T> some =
          members.subspan(first, std::min<Index>(lanes.count(), end - first));
      lanes.assign(some);
      lanes.paths(center, results, own);
      for (std::size_t lane = 0; lane < some.size(); ++lane) {
        distances[first + lane] = results[lane].distance;
        add_matches(center, some[lane], results[lane], sums[share]);
      }
    }
  });
  Matrix& total = sums[0];
  for (Index share = 1; share < shares; ++share)
    for (Index i = 0; i < total.size(); ++i) total.data()[i] += sums[share].data()[i];
  shifts = Matrix(rows, dims_);
  for (Index i = 0; i < rows; ++i)
    for (Index k = 0; k < dims_; ++k) shifts(i, k) = total(i, k) / total(i, dims_);
  return root_sum_of_squares(distances);
}

template <class T>
void Center<T>::move(const Matrix& shifts, double factor) {
  for (Index i = 0; i < shifts.size(); ++i) {
    values_[i] = T(values_[i] + factor * shifts.data()[i]);
    if (!std::isfinite(values_[i])) refuse("the series are too large to average; scale them down");
  }
}

template <class T>
void Center<T>::leap(SeriesList<T> members, const DtwOptions& options, const Execution& execution) {
  Matrix shifts;
  match(members, options, execution, shifts);
  move(shifts, overshoot);
}

template <class T>
void Center<T>::settle(SeriesList<T> members, const DtwOptions& options, Index max_iter, double tol,
                       const Execution& execution) {
  Matrix shifts;
  double before = 0;
  for (Index iteration = 1;; ++iteration) {
    const double after = match(members, options, execution, shifts);
    if (iteration == max_iter || (iteration > 1 && has_settled(before, after, tol))) break;
    move(shifts, overshoot);
    before = after;
  }
  move(shifts, 1);
}

template class Center<float>;
template class Center<double>;
template Collection<float> checked_group(SeriesList<float>, const char*, const DtwOptions&, Index,
                                         double);
template Collection<double> checked_group(SeriesList<double>, const char*, const DtwOptions&, Index,
                                          double);

}  // namespace warping

namespace {

using namespace warping;

template <class T>
Center<T> given_start(View<const double> start, Index dims) {
  check_shape(start.rows, start.cols, {"init"});
  check_same_dims(start.cols, {"init"}, dims, {"series", 0});
  const Center<T> center(start);
  check_finite(center.view(), {"init"});
  return center;
}

template <class T>
Matrix average(SeriesList<T> series, const DtwAverageOptions& options, const Execution& execution) {
  check_plain_options(options.warp, "dtw_average");
  const Collection<T> group =
      checked_group(series, "series", options.warp, options.max_iter, options.tol);
  Center<T> center = options.init.data ? given_start<T>(options.init, group.dims())
                                       : first_center(series, options.warp, execution);
  center.settle(series, options.warp, options.max_iter, options.tol, execution);
  return Matrix(center.view());
}

}  // namespace

Matrix dtw_average(SeriesList<double> series, const DtwAverageOptions& options,
                   const Execution& execution) {
  return average(series, options, execution);
}

Matrix dtw_average(SeriesList<float> series, const DtwAverageOptions& options,
                   const Execution& execution) {
  return average(series, options, execution);
}

}  // namespace pynmf
