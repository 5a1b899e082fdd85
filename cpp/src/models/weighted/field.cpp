#include "models/weighted/field.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace pynmf::weighted {
namespace {

template <bool Multiply, class Input, class T>
void copy_lines(View<const Input> from, T scale, View<T> to) {
  if (to.col_stride != 1) from = from.transposed(), to = to.transposed();
  // In short runs, so that a transposed matrix is read from cache.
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

bool same_pattern(const SparseData& a, const SparseData& b) {
  const auto equal = [](const SparseData::Indices& p, const SparseData::Indices& q) {
    return std::visit([](auto p, auto q) { return std::ranges::equal(p, q); }, p, q);
  };
  return a.by_rows == b.by_rows && equal(a.starts, b.starts) && equal(a.indices, b.indices);
}

template <class T>
Field<T>::Field(const Entries& entries, double scale, bool columns) : scale_(scale) {
  const auto* x = std::get_if<SparseData>(&entries);
  if (!x) {
    std::visit([&](auto x) { dense_ = columns ? x.transposed() : x; }, std::get<Data>(entries));
    return;
  }
  const Index count = line_start(*x, line_count(*x));
  indices.resize(count);
  values.resize(count);
  std::visit([&](auto given) { starts.assign(given.begin(), given.end()); }, x->starts);
  std::visit(
      [&](auto places, auto given) {
        if (x->by_rows != columns) {
          for (Index at = 0; at < count; ++at)
            indices[at] = std::int32_t(places[at]), values[at] = T(scale * given[at]);
          return;
        }
        std::vector<Index> next((columns ? x->cols : x->rows) + 1);
        for (const Index place : places.first(count)) ++next[place + 1];
        std::partial_sum(next.begin(), next.end(), next.begin());
        const std::vector<Index> old = std::exchange(starts, next);
        for (Index line = 0; line + 1 < Index(old.size()); ++line) {
          for (Index at = old[line]; at < old[line + 1]; ++at) {
            const Index to = next[places[at]]++;
            indices[to] = std::int32_t(line), values[to] = T(scale * given[at]);
          }
        }
      },
      x->indices, x->values);
}

template <class T>
void Field<T>::read(Index first, View<T> out, Use use) const {
  if (starts.empty()) {
    return std::visit(
        [&](auto x) {
          x = x.block(first, 0, out.rows, out.cols);
          use == Use::copy ? copy_lines<false>(x, T(scale_), out)
                           : copy_lines<true>(x, T(scale_), out);
        },
        dense_);
  }
  std::vector<T> kept;
  for (Index i = 0; i < out.rows; ++i) {
    const Index begin = starts[first + i], end = starts[first + i + 1];
    kept.assign(end - begin, 0);
    for (Index at = begin; at < end && use != Use::hide; ++at)
      kept[at - begin] = values[at] * (use == Use::multiply ? out(i, indices[at]) : 1);
    for (Index j = 0; j < out.cols && use != Use::hide; ++j) out(i, j) = 0;
    for (Index at = begin; at < end; ++at) out(i, indices[at]) = kept[at - begin];
  }
}

template class Field<float>;
template class Field<double>;

}  // namespace pynmf::weighted
