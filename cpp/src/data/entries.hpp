// Reading a matrix in memory, whether it is dense or sparse.
#pragma once

#include <algorithm>
#include <array>

#include "pynmf/dataset.hpp"
#include "runtime/memory.hpp"

namespace pynmf {

// A stored entry takes about as long as this many dense ones.
constexpr double entry_cost = 12;

// Throws the error for a negative, infinite or NaN entry of X.
[[noreturn]] void reject_entry(double value, Index row, Index col);

inline Index line_count(const SparseData& data) { return data.by_rows ? data.rows : data.cols; }

inline Index line_start(const SparseData& data, Index line) {
  return std::visit([&](auto starts) { return Index(starts[line]); }, data.starts);
}

// Calls visit(line, place, value) for each entry of lines `first` to `last`.
template <class Visit>
void for_each_entry(const SparseData& data, Index first, Index last, const Execution& execution,
                    const Visit& visit) {
  std::visit(
      [&](auto indices, auto values) {
        for (Index line = first; line < last; ++line) {
          if (line % 256 == 0) execution.poll();
          for (Index at = line_start(data, line), end = line_start(data, line + 1); at < end; ++at)
            visit(line, Index(indices[at]), double(values[at]));
        }
      },
      data.indices, data.values);
}

inline std::array<Index, 2> shape_of(const Entries& entries) {
  const auto shape = [](const auto& x) { return std::array{x.rows, x.cols}; };
  const auto* sparse = std::get_if<SparseData>(&entries);
  return sparse ? shape(*sparse) : std::visit(shape, std::get<Data>(entries));
}

// Those of a sparse matrix are one row.
inline Data stored_values(const Entries& entries) {
  const auto* sparse = std::get_if<SparseData>(&entries);
  if (!sparse) return std::get<Data>(entries);
  return std::visit(
      [&]<class T>(std::span<const T> values) -> Data {
        return View<const T>{values.data(), 1, line_start(*sparse, line_count(*sparse))};
      },
      sparse->values);
}

// A broadcast matrix without its repeated rows or columns.
template <class T>
View<T> distinct_part(View<T> x) {
  return x.block(0, 0, x.row_stride ? x.rows : std::min<Index>(x.rows, 1),
                 x.col_stride ? x.cols : std::min<Index>(x.cols, 1));
}

// Values in memory of their own.
struct Copy {
  std::shared_ptr<void> memory;
  Entries values;
};

// Uninitialised, in the order of `like`. It sets `copy`.
template <class T, class Like>
View<T> allocate_like(View<Like> like, Copy& copy) {
  const std::shared_ptr<void> memory(allocate(like.rows * like.cols, sizeof(T)), release);
  View<T> out{static_cast<T*>(memory.get()), like.rows, like.cols};
  if (std::abs(like.row_stride) < std::abs(like.col_stride))
    out.row_stride = 1, out.col_stride = like.rows;
  copy = {memory, View<const T>(out)};
  return out;
}

}  // namespace pynmf
