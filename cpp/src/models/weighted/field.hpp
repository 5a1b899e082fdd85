// Reading the values or the weights of a problem, line by line.
#pragma once

#include <array>

#include "data/entries.hpp"
#include "models/weighted/batch.hpp"

namespace pynmf::weighted {

template <class T>
constexpr Index padded(Index size) {
  return ceil_div(size, line_step<T>) * line_step<T>;
}

// The least of the stored values, and the least positive one.
std::pair<double, double> least_values(const Entries& entries);
// Whether both store the same places, in the same order.
bool same_pattern(const SparseData& a, const SparseData& b);

enum class Use {
  copy,
  multiply,
  hide  // Puts zeros at the stored entries of a sparse matrix.
};

// The rows of a matrix, or its columns, times a scale. Sparse matrices are copied.
template <class T>
class Field {
 public:
  Field(const Entries& entries, double scale, bool columns);

  // Applies the lines from `first` on to the rows of `out`.
  void read(Index first, View<T> out, Use use) const;

  // For sparse matrices.
  std::vector<Index> starts;
  std::vector<std::int32_t> indices;
  std::vector<T> values;

 private:
  Data dense_;
  double scale_;
};

}  // namespace pynmf::weighted
