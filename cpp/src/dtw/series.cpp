#include "dtw/series.hpp"

#include <limits>

#include "dtw/route.hpp"
#include "dtw/sweep.hpp"
#include "linalg/tiles.hpp"
#include "pynmf/matrix.hpp"

namespace pynmf::warping {
namespace {

template <class T, class Visit>
void each_value(View<T> series, Visit visit) {
  for (Index i = 0; i < series.rows; ++i)
    for (Index k = 0; k < series.cols; ++k) visit(series(i, k), i, k);
}

// Whether two values can differ by less than least_safe without being equal.
template <class T>
bool has_tiny_values(View<const T> series) {
  constexpr T tiny = 2 * least_safe<T> / std::numeric_limits<T>::epsilon();
  bool found = false;
  each_value(series,
             [&](T value, Index, Index) { found |= (value != 0) & (std::abs(value) < tiny); });
  return found;
}

// The series itself if its frames have no gaps, and otherwise a copy.
template <class T>
View<const T> with_whole_frames(View<const T> series, Buffer<T>& copy) {
  if (series.col_stride == 1) return series;
  const auto& all = kernels<StripKernels<T>>();
  const Index stride = transposed_stride(series.cols, all.tall.lanes);
  all.pack_transposed(series.transposed(), copy.reserve(series.rows * stride));
  return {copy.data(), series.rows, series.cols, stride};
}

// The cost within a narrow band, or infinity if that would be much of the work. It is no less than
// the true cost, to the last bit, and for near copies it rules out most cells.
template <class T>
T cost_near_diagonal(View<const T> a, View<const T> b, DtwOptions options, bool along_frames,
                     const Execution& execution) {
  const Index cells = breadth(a.rows, b.rows, options.radius);
  options.radius = cells / 256;
  if (cells < 2 * longest_slab || !suits_diagonals(options) ||
      breadth(a.rows, b.rows, options.radius) > cells / 16)
    return infinity<T>;
  return T(Sweep<T>(a, b, options, along_frames, execution).solve(false).cost);
}

template <class T>
DtwResult solve_once(View<const T> a, View<const T> b, const DtwOptions& options, bool with_path,
                     const Execution& execution) {
  const Route route = choose_route<T>(a.rows, b.rows, a.cols, options);
  Buffer<T> copies[2];
  if (route.along_frames) a = with_whole_frames(a, copies[0]), b = with_whole_frames(b, copies[1]);
  if (route.kernel == Kernel::diagonals)
    return solve_diagonals(a, b, options, route.along_frames, with_path);
  // Strips would be mostly outside so short a b. Without a path, no tie can tell.
  if (!with_path && b.rows < 16 && a.rows > b.rows && suits_diagonals(options)) std::swap(a, b);
  const T ceiling = cost_near_diagonal(a, b, options, route.along_frames, execution);
  return Sweep<T>(a, b, options, route.along_frames, execution).solve(with_path, ceiling);
}

template <class T>
DtwResult rescaled(double estimate, View<const T> a, View<const T> b, DtwOptions options,
                   bool with_path, const Execution& execution) {
  int exponent = 0;  // Squares of float32 values all fit in float64 as they are.
  if (sizeof(T) == 8) {
    const double largest = std::max({largest_magnitude(a), largest_magnitude(b), 1.0});
    exponent = estimate > 1 ? -544 : std::min(600, 1023 - std::ilogb(std::min(largest, 0x1p1023)));
  }
  const auto scaled = [&](View<const T> series) {
    Matrix copy(series);
    each_value(copy.view(),
               [&](double& value, Index, Index) { value = std::ldexp(value, exponent); });
    return copy;
  };
  const int power =
      options.metric == DtwMetric::squared || options.metric == DtwMetric::cosine ? 2 : 1;
  options.penalty = std::ldexp(options.penalty, power * exponent);
  const Matrix x = scaled(a), y = scaled(b);
  DtwResult result = solve_once(x.view(), y.view(), options, with_path, execution);
  result.distance = options.metric == DtwMetric::squared
                        ? std::ldexp(std::sqrt(result.cost), -exponent)
                        : std::ldexp(result.cost, -power * exponent);
  result.cost = std::ldexp(result.cost, -power * exponent);
  return result;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, Name name) {
  stream << name.text;
  return name.index < 0 ? stream : stream << '[' << name.index << ']';
}

void check_shape(Index rows, Index cols, Name name) {
  if (rows < 1 || cols < 1) refuse(name, " is empty: its shape is (", rows, ", ", cols, ")");
  if (rows > max_length || cols > max_length)
    refuse(name, " has shape (", rows, ", ", cols, "); the limit is ", max_length, " a side");
}

void check_same_dims(Index dims, Name name, Index other_dims, Name other) {
  if (dims != other_dims)
    refuse("frames differ in size: ", name, " has ", dims, " values a frame and ", other, " has ",
           other_dims, ". A series has shape (time,) or (time, dim)");
}

template <class T>
void check_finite(View<const T> series, Name name) {
  if (kernels<TileKernels<T>>().all_finite(series)) return;
  each_value(series, [&](T value, Index i, Index) {
    if (!std::isfinite(value))
      refuse(name, " holds ", std::isnan(value) ? "NaN" : "infinity", " at frame ", i,
             "; drop or fill in that frame");
  });
}

template <class T>
double largest_magnitude(View<const T> series) {
  T largest = 0;
  each_value(series, [&](T value, Index, Index) { largest = std::max(largest, std::abs(value)); });
  return largest;
}

template <class T>
void Frames<T>::normalise() {
  const Index dims = view.cols;
  const double length = std::sqrt(0.5);
  const View<T> unit{copy_.reserve(view.rows * (dims + 1)), view.rows, dims + 1};
  for (Index i = 0; i < view.rows; ++i) {
    // Dividing by the largest entry keeps the squares in range.
    const double largest = largest_magnitude(view.block(i, 0, 1, dims));
    const double divisor = largest > 0 ? largest : 1;
    double squares = 0;
    for (Index k = 0; k < dims; ++k) squares += (view(i, k) / divisor) * (view(i, k) / divisor);
    const double scale = length / std::sqrt(std::max(squares, 1.0));
    for (Index k = 0; k < dims; ++k) unit(i, k) = T(view(i, k) / divisor * scale);
    unit(i, dims) = largest > 0 ? 0 : T(length);
  }
  view = unit;
}

template <class T>
bool out_of_range(double distance, View<const T> a, View<const T> b) {
  if (distance >= least_safe<T>) return distance > most_safe<T>;
  return has_tiny_values(a) || has_tiny_values(b);
}

template <class T>
DtwResult solve_pair(View<const T> a, View<const T> b, const DtwOptions& options, bool with_path,
                     const Execution& execution) {
  if (needs_double<T>(a.rows, b.rows, options))
    return rescaled(1, a, b, options, with_path, execution);
  DtwResult result = solve_once(a, b, options, with_path, execution);
  result.distance = to_distance(result.cost, options.metric);
  if (!out_of_range(result.distance, a, b)) return result;
  return rescaled(result.distance, a, b, options, with_path, execution);
}

#define INSTANTIATE(T)                                                                 \
  template void check_finite(View<const T>, Name);                                     \
  template double largest_magnitude(View<const T>);                                    \
  template class Frames<T>;                                                            \
  template bool out_of_range(double, View<const T>, View<const T>);                    \
  template DtwResult solve_pair(View<const T>, View<const T>, const DtwOptions&, bool, \
                                const Execution&);
INSTANTIATE(float)
INSTANTIATE(double)

}  // namespace pynmf::warping
