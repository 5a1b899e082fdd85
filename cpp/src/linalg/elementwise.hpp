// Passes over whole factors, shared among threads. Their bits do not depend on how many.
#pragma once

#include <algorithm>
#include <numeric>

#include "linalg/sums.hpp"
#include "linalg/tiles.hpp"
#include "pynmf/matrix.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {

// A number that comes from memory takes as long as this many vectorised operations.
constexpr double memory_flops = 60;

// Calls body(row, first, last) for runs that cover a matrix of this shape.
template <class Body>
void for_each_run(Index rows, Index cols, const Execution& execution, const Body& body) {
  for_each_range(execution, rows * cols, memory_flops, [&](Index at, Index end) {
    for (Index row = at / std::max<Index>(cols, 1); at < end; at = ++row * cols)
      body(row, at - row * cols, std::min(cols, end - row * cols));
  });
}

// The sum of term(i) for i < size.
template <class Term>
double sum_of(Index size, const Execution& execution, const Term& term) {
  constexpr Index chunk = 8192;
  if (size <= chunk) return sum_of(size, term);
  std::vector<double> sums(ceil_div(size, chunk));
  for_each_range(execution, std::ssize(sums), memory_flops * chunk, [&](Index first, Index last) {
    for (Index n = first; n < last; ++n)
      sums[n] = sum_of(std::min(chunk, size - n * chunk),
                       [&term, at = n * chunk](Index i) { return term(at + i); });
  });
  return std::reduce(sums.begin(), sums.end());
}

Matrix zeros(Index rows, Index cols, const Execution& execution);

// A copy, with each row multiplied by its scale if there are any.
Matrix copied(View<const double> matrix, const Execution& execution,
              const std::vector<double>& scales = {});

// Multiplies each row by its scale.
void scale_rows(Matrix& matrix, const std::vector<double>& scales,
                const Execution& execution = {1});

}  // namespace pynmf
