#include "dtw/average.hpp"

#include "dtw/window.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace warping {

// Along fixed paths the sum of costs is a parabola in each value, so any step short of twice the
// way to the mean lowers it. Going this far about halves the number of steps.
constexpr double overshoot = 1.6;

double root_sum_of_squares(std::span<const double> distances) {
  const double largest = std::ranges::max(distances);
  if (largest == 0 || !std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double distance : distances) sum += (distance / largest) * (distance / largest);
  return largest * std::sqrt(sum);
}

Index least_row(const Matrix& distances) {
  std::vector<double> roots;
  for (Index p = 0; p < distances.rows(); ++p)
    roots.push_back(root_sum_of_squares({distances.row(p), std::size_t(distances.cols())}));
  return std::ranges::min_element(roots) - roots.begin();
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
  const Index count = members.size(), shares = std::min<Index>(count, 32), rows = center.rows;
  // For each frame, the sum of its matches' differences from it, and then their number.
  std::vector<Matrix> sums(shares);
  std::vector<double> distances(count);
  const double cells =
      double(count * rows) * double(breadth(rows, members[0].rows, options.radius) + 16);
  const int threads = team_size(execution, shares, 4 * cells * double(dims_ + 1));
  for_long_tasks(execution, shares, threads, [&](Index share, int, const Execution& own) {
    Matrix& sum = sums[share] = Matrix(rows, dims_ + 1);
    for (Index p = count * share / shares; p < count * (share + 1) / shares; ++p) {
      own.poll();
      const DtwResult result = solve_pair(center, members[p], options, true, own);
      distances[p] = result.distance;
      for (const auto& [i, j] : result.path) {
        for (Index k = 0; k < dims_; ++k) sum(i, k) += double(members[p](j, k)) - center(i, k);
        ++sum(i, dims_);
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
