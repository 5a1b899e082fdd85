#include "nmf/weighted/field.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/check.hpp"

namespace pynmf::weighted {
namespace {

std::array<Index, 2> dense_shape(const Data& data) {
  return std::visit([](auto x) { return std::array{x.rows, x.cols}; }, data);
}

void check_structure(const Compressed& x) {
  const Index lines = x.by_rows ? x.rows : x.cols, length = x.by_rows ? x.cols : x.rows;
  const Index count = Index(x.indices.size());
  require_that(std::min(lines, length) > 0 && std::max(lines, length) <= INT32_MAX,
               "a sparse matrix must have from 1 to 2^31 - 1 rows and columns");
  require_that(Index(x.starts.size()) == lines + 1 && x.starts[0] == 0 &&
                   x.starts[lines] == count && std::ranges::is_sorted(x.starts) &&
                   dense_shape(x.values) == std::array<Index, 2>{count, 1} &&
                   (x.background == 0 || x.background == 1),
               "not a valid sparse matrix");
  for (Index line = 0; line < lines; ++line) {
    for (Index at = x.starts[line], last = -1; at < x.starts[line + 1]; last = x.indices[at++])
      require_that(x.indices[at] > last && x.indices[at] < length,
                   "the indices of a sparse matrix must increase, and lie within its shape");
  }
}

// In short runs along the lines, so that a transposed matrix is read from cache.
template <bool Multiply, class Input, class T>
void copy_lines(View<const Input> from, T scale, View<T> to) {
  const Index run = from.col_stride == 1 ? to.cols : 64;
  for (Index first = 0; first < to.cols; first += run) {
    for (Index i = 0; i < to.rows; ++i) {
      T* const out = &to(i, 0);
      for (Index j = first, end = std::min(first + run, to.cols); j < end; ++j)
        out[j] = T(scale * from(i, j)) * (Multiply ? out[j] : 1);
    }
  }
}

}  // namespace

std::array<Index, 2> shape_of(const Entries& entries) {
  const auto* sparse = std::get_if<Compressed>(&entries);
  return sparse ? std::array{sparse->rows, sparse->cols} : dense_shape(std::get<Data>(entries));
}

const Data& stored_values(const Entries& entries) {
  const auto* sparse = std::get_if<Compressed>(&entries);
  return sparse ? sparse->values : std::get<Data>(entries);
}

double checked_largest(const Entries& entries, const Execution& execution) {
  if (const auto* sparse = std::get_if<Compressed>(&entries)) {
    check_structure(*sparse);
    const double top = sparse->indices.empty() ? 0 : checked_maximum(sparse->values, execution);
    return std::max(top, sparse->background);
  }
  return std::visit(
      [&](auto x) {  // A broadcast row or column is read once.
        if (x.row_stride == 0) x.rows = std::min<Index>(x.rows, 1);
        if (x.col_stride == 0) x.cols = std::min<Index>(x.cols, 1);
        return checked_maximum(x, execution);
      },
      std::get<Data>(entries));
}

std::pair<double, double> least_values(const Entries& entries) {
  double least = INFINITY, positive = INFINITY;
  std::visit(
      [&](auto x) {
        if (std::abs(x.row_stride) < std::abs(x.col_stride)) x = x.transposed();
        for (Index i = 0; i < x.rows; ++i) {
          for (Index j = 0; j < x.cols; ++j) {
            if (x(i, j) >= positive) continue;
            least = std::min<double>(least, x(i, j));
            if (x(i, j) > 0) positive = x(i, j);
          }
        }
      },
      stored_values(entries));
  return {least, positive};
}

template <class T>
Field<T>::Field(const Entries& entries, double scale, bool columns) : scale_(scale) {
  const auto* sparse = std::get_if<Compressed>(&entries);
  if (!sparse) {
    std::visit([&](auto x) { dense_ = columns ? x.transposed() : x; }, std::get<Data>(entries));
    return;
  }
  const Compressed& x = *sparse;
  const Index count = Index(x.indices.size());
  background_ = T(scale * x.background);
  indices.resize(count + line_step<T>);
  values.resize(count + line_step<T>);
  std::visit(
      [&](auto given) {
        if (x.by_rows != columns) {
          starts.assign(x.starts.begin(), x.starts.end());
          std::ranges::copy(x.indices, indices.begin());
          for (Index at = 0; at < count; ++at) values[at] = T(scale * given(at, 0));
          return;
        }
        starts.resize((columns ? x.cols : x.rows) + 1);
        for (const Index index : x.indices) ++starts[index + 1];
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        std::vector<Index> next = starts;
        for (Index line = 0; line + 1 < Index(x.starts.size()); ++line) {
          for (Index at = x.starts[line]; at < x.starts[line + 1]; ++at) {
            const Index to = next[x.indices[at]]++;
            indices[to] = std::int32_t(line);
            values[to] = T(scale * given(at, 0));
          }
        }
      },
      x.values);
}

template <class T>
void Field<T>::read(Index first, View<T> out, bool multiply) const {
  if (starts.empty()) {
    return std::visit(
        [&](auto x) {
          x = x.block(first, 0, out.rows, out.cols);
          multiply ? copy_lines<true>(x, T(scale_), out) : copy_lines<false>(x, T(scale_), out);
        },
        dense_);
  }
  for (Index i = 0; i < out.rows; ++i) {
    T* const line = &out(i, 0);
    const auto fill = [&](Index from, Index to, T value) {
      for (Index j = from; j < to; ++j) line[j] = multiply ? value * line[j] : value;
    };
    Index done = 0;
    for (Index at = starts[first + i]; at < starts[first + i + 1]; done = indices[at++] + 1) {
      fill(done, indices[at], background_);
      fill(indices[at], indices[at] + 1, values[at]);
    }
    fill(done, out.cols, background_);
  }
}

template class Field<float>;
template class Field<double>;

}  // namespace pynmf::weighted
