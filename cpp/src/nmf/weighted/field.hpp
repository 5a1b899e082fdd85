// Reading the values or the weights of a problem, line by line.
#pragma once

#include <array>

#include "nmf/weighted/line_kernels.hpp"
#include "pynmf/weighted.hpp"

namespace pynmf::weighted {

template <class T>
constexpr Index padded(Index size) {
  return ceil_div(size, line_step<T>) * line_step<T>;
}

std::array<Index, 2> shape_of(const Entries& entries);
const Data& stored_values(const Entries& entries);

// Checks a matrix, and returns its largest entry.
double checked_largest(const Entries& entries, const Execution& execution);
// The least of the stored values, and the least positive one.
std::pair<double, double> least_values(const Entries& entries);

// The rows of a matrix, or its columns, times a scale. Sparse matrices are copied.
template <class T>
class Field {
 public:
  Field(const Entries& entries, double scale, bool columns);

  // Fills, or multiplies, the rows of `out` with the lines from `first` on.
  void read(Index first, View<T> out, bool multiply) const;

  // For sparse matrices. The arrays can be read a line_step past their ends.
  std::vector<Index> starts;
  std::vector<std::int32_t> indices;
  std::vector<T> values;

 private:
  Data dense_;
  double scale_;
  T background_ = 0;
};

}  // namespace pynmf::weighted
