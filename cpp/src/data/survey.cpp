// Checking and scaling dense data.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "data/basis_kernels.hpp"
#include "data/entries.hpp"
#include "pynmf/source.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

template <class T>
bool valid(T value) {
  return value >= 0 && std::isfinite(value);
}

// Adds a run of values to a survey, whose maximum becomes NaN if one is not valid.
template <class T>
void add_run(const T* values, Index size, Index stride, Survey& found) {
  double top = 0;
  if (stride != 1) {
    for (Index i = 0; i < size; ++i) {
      top = valid(values[i * stride]) ? std::max<double>(top, values[i * stride]) : NAN;
      found.nonzeros += values[i * stride] > 0;
    }
  } else if constexpr (std::is_floating_point_v<T>) {
    top = kernels<BasisKernels<T>>().maximum(values, size, found.nonzeros);
  } else {
    for (Index first = 0; first < size; first += 240) {  // So that the count fits a byte.
      T most = 0, count = 0;
      for (const T value : std::span(values + first, std::min<Index>(240, size - first)))
        most = std::max(most, value), count += value > 0;
      top = std::max<double>(top, most);
      found.nonzeros += count;
    }
  }
  if (!(top <= found.maximum) && !std::isnan(found.maximum)) found.maximum = top;
}

template <class T>
Survey scan(View<const T> x, const Execution& execution) {
  constexpr Index piece = 1 << 18;
  if (std::abs(x.row_stride) < std::abs(x.col_stride)) x = x.transposed();
  if (x.row_stride == x.cols * x.col_stride) x = {x.data, 1, x.rows * x.cols, 0, x.col_stride};
  const Index across = ceil_div(x.cols, piece), height = ceil_div(piece, x.cols);
  std::vector<Survey> parts(ceil_div(x.rows, height) * across);
  const int threads = team_size(execution, Index(parts.size()), 8.0 * x.rows * x.cols);
  parallel_for(execution, Index(parts.size()), threads, [&](Index task, int) {
    const Index row = task / across * height, col = task % across * piece;
    Survey part;
    for (Index i = row; i < std::min(x.rows, row + height); ++i)
      add_run(&x(i, col), std::min(piece, x.cols - col), x.col_stride, part);
    parts[task] = part;
  });
  Survey whole;
  for (const Survey& part : parts) {
    if (std::isnan(part.maximum)) return part;
    whole = {std::max(whole.maximum, part.maximum), whole.nonzeros + part.nonzeros};
  }
  return whole;
}

}  // namespace

void reject_entry(double value, Index row, Index col) {
  std::ostringstream message;
  if (std::isfinite(value))
    message << "Negative values in data passed to pynmf: X holds " << value;
  else
    message << "Input X contains " << (std::isnan(value) ? "NaN" : "infinity");
  message << " at row " << row << ", column " << col
          << ". Every entry must be finite and nonnegative.";
  throw std::invalid_argument(message.str());
}

Survey survey(const Data& data, const Execution& execution, Index row, Index col) {
  return std::visit(
      [&](auto x) {
        require_that(x.rows > 0 && x.cols > 0, "X must have at least one row and one column");
        const Survey found = scan(x, execution);
        for (Index i = 0; i < x.rows && std::isnan(found.maximum); ++i)
          for (Index j = 0; j < x.cols; ++j)
            if (!valid(x(i, j))) reject_entry(x(i, j), row + i, col + j);
        return found;
      },
      data);
}

double planning_density(Index nonzeros, Index rows, Index cols) {
  return std::min(1.0, entry_cost * (nonzeros + 1) / rows / cols);
}

double unit_scale(double maximum) {
  if (!(maximum > 0)) return 1;
  // Data in the range of float gets a scale that float can hold.
  const int exponent = std::ilogb(maximum),
            limit = exponent >= -149 && exponent <= 127 ? 126 : 1022;
  return std::ldexp(1.0, -std::clamp(exponent, -limit, limit));
}

}  // namespace pynmf
