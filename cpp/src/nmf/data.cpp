// Checking and scaling dense data.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "nmf/basis_kernels.hpp"
#include "pynmf/source.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

template <class T>
bool valid(T value) {
  return value >= 0 && std::isfinite(value);
}

// NaN if a value is not valid.
template <class T>
double run_maximum(const T* values, Index size, Index stride) {
  T top = 0;
  if (stride == 1) {
    if constexpr (std::is_floating_point_v<T>)
      return kernels<BasisKernels<T>>().maximum(values, size);
    for (Index i = 0; i < size; ++i) top = std::max(top, values[i]);
    return top;
  }
  for (Index i = 0; i < size; ++i) {
    if (!valid(values[i * stride])) return NAN;
    top = std::max(top, values[i * stride]);
  }
  return top;
}

template <class T>
double maximum(View<const T> x, const Execution& execution) {
  constexpr Index piece = 1 << 18;
  if (std::abs(x.row_stride) < std::abs(x.col_stride)) x = x.transposed();
  if (x.row_stride == x.cols * x.col_stride) x = {x.data, 1, x.rows * x.cols, 0, x.col_stride};
  const Index across = ceil_div(x.cols, piece), height = ceil_div(piece, x.cols);
  std::vector<double> tops(ceil_div(x.rows, height) * across);
  const int threads = team_size(execution, Index(tops.size()), 4.0 * x.rows * x.cols);
  parallel_for(execution, Index(tops.size()), threads, [&](Index task, int) {
    const Index row = task / across * height, col = task % across * piece;
    double top = 0;
    for (Index i = row; i < std::min(x.rows, row + height) && valid(top); ++i)
      top = std::max(run_maximum(&x(i, col), std::min(piece, x.cols - col), x.col_stride), top);
    tops[task] = top;
  });
  return std::ranges::all_of(tops, valid<double>) ? std::ranges::max(tops) : NAN;
}

template <class T>
[[noreturn]] void report_invalid(View<const T> x, Index row, Index col) {
  Index at = 0;
  while (at + 1 < x.rows * x.cols && valid(x(at / x.cols, at % x.cols))) ++at;
  const double value = x(at / x.cols, at % x.cols);
  std::ostringstream message;
  if (std::isfinite(value))
    message << "Negative values in data: X holds " << value;
  else
    message << "Input X contains " << (std::isnan(value) ? "NaN" : "infinity");
  message << " at row " << row + at / x.cols << ", column " << col + at % x.cols
          << ". Every entry must be finite and nonnegative.";
  throw std::invalid_argument(message.str());
}

}  // namespace

double checked_maximum(const Data& data, const Execution& execution, Index row, Index col) {
  return std::visit(
      [&](auto x) {
        require_that(x.rows > 0 && x.cols > 0, "X must have at least one row and one column");
        const double top = maximum(x, execution);
        if (std::isnan(top)) report_invalid(x, row, col);
        return top;
      },
      data);
}

double unit_scale(double maximum) {
  if (!(maximum > 0)) return 1;
  // Data in the range of float gets a scale that float can hold.
  const int exponent = std::ilogb(maximum),
            limit = exponent >= -149 && exponent <= 127 ? 126 : 1022;
  return std::ldexp(1.0, -std::clamp(exponent, -limit, limit));
}

Index sampled_column(Index index, Index stride) {
  std::uint64_t hash = (index + 1) * 0x9E3779B97F4A7C15u;
  hash = (hash ^ hash >> 31) * 0xBF58476D1CE4E5B9u;
  return index * stride + Index((hash >> 32) * stride >> 32);
}

}  // namespace pynmf
