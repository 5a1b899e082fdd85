#include "models/weighted/lines.hpp"

#include <algorithm>

#include "runtime/parallel.hpp"

namespace pynmf::weighted {
namespace {

// Lines lie across while a batch's x and y stay near the first cache, and its Hessians are small.
constexpr Index longest_across = 256, highest_rank_across = 64;

// Without a branch, since gaps come at random.
template <class T>
void mark_gap(T& x, T& weight, T guess) {
  const T marked = (weight == 0) & (guess > least_prediction<T>);
  x = (1 - marked) * x + marked * std::min<T>(guess, 1e3), weight -= marked;
}

}  // namespace

bool stored_entries_suffice(const Observations& observations) {
  const auto* x = std::get_if<SparseData>(&observations.values);
  if (!x || observations.weights.size() > 1 || !observations.masks.empty()) return false;
  if (observations.weights.empty()) return observations.beta == 1;
  const auto* m = std::get_if<SparseData>(&observations.weights[0]);
  return m && same_pattern(*m, *x);
}

template <class T>
Lines<T>::Lines(const Observations& observations, const std::vector<double>& scales,
                const Guess& guess, bool columns, Index rank, Index budget,
                const BatchKernels<T>& kernel, const Execution& execution)
    : count(shape_of(observations.values)[columns]),
      length(shape_of(observations.values)[!columns]),
      sparse(stored_entries_suffice(observations) && guess[0].empty()),
      weighted(observations.weighted()),
      across(!sparse && length <= longest_across && rank <= highest_rank_across),
      kernel_(kernel),
      own_guess_(guess[columns].begin(), guess[columns].end()),
      other_guess_(guess[!columns].begin(), guess[!columns].end()),
      first_mask_(1 + observations.weights.size()) {
  fields_.emplace_back(observations.values, scales[0], columns);
  for (const Entries& weights : observations.weights)
    fields_.emplace_back(weights, scales[fields_.size()], columns);
  for (const SparseData& mask : observations.masks) fields_.emplace_back(mask, 1, columns);
  const std::vector<Index>& starts = fields_[0].starts;
  for (Index i = 0; sparse && i < count; ++i)
    longest = std::max(longest, padded<T>(starts[i + 1] - starts[i]));
  if (sparse) return;

  longest = across ? length * kernel.lanes : padded<T>(length);
  const Index room = offset(across ? count + kernel.lanes - 1 : count);
  if (!std::holds_alternative<Data>(observations.values) || double(room) * sizeof(T) > budget)
    return;
  packed_ = Buffer<T>(room);
  const Index group = across ? 256 : count < 512 ? 16 : 64, groups = ceil_div(count, group);
  parallel_for(execution, groups, team_size(execution, groups, 16.0 * room), [&](Index task, int) {
    const FlushSubnormals flush;
    const Index end = std::min(count, (task + 1) * group), step = across ? kernel.lanes : group;
    for (Index first = task * group; first < end; first += step)
      read(first, std::min(step, end - first), &packed_[offset(first)]);
  });
}

template <class T>
double Lines<T>::mean_length() const {
  return sparse ? double(fields_[0].values.size()) / count : length;
}

template <class T>
void Lines<T>::read(Index first, Index size, T* out) const {
  const View<T> values = across ? View<T>{out, size, length, 1, kernel_.lanes}
                                : View<T>{out, size, length, offset(1), 1};
  View<T> weights = values;
  weights.data += weighted ? longest : 0;
  if (across && size < kernel_.lanes) std::fill_n(out, offset(kernel_.lanes), 0);
  // With no weights to hide it, the padding of x equals its prediction.
  const T padding = weighted ? 0 : least_prediction<T>;
  for (Index part = 0; !across && part < size * (1 + weighted); ++part)
    std::fill(out + part * longest + length, out + (part + 1) * longest, padding);
  fields_[0].read(first, values, Use::copy);
  for (Index i = 0; weighted && first_mask_ == 1 && i < size; ++i)
    for (Index j = 0; j < length; ++j) weights(i, j) = 1;
  for (size_t i = 1; i < fields_.size(); ++i)
    fields_[i].read(first, weights,
                    i >= first_mask_ ? Use::hide
                    : i > 1          ? Use::multiply
                                     : Use::copy);
  if (own_guess_.empty()) return;
  const T *down = &own_guess_[first], *along = other_guess_.data();
  const View<T> x = across ? values.transposed() : values,
                m = across ? weights.transposed() : weights;
  if (across) std::swap(down, along);
  for (Index i = 0; i < x.rows; ++i) {
    T* const __restrict row = &x(i, 0), * const __restrict own = &m(i, 0);
    for (Index j = 0; j < x.cols; ++j) mark_gap<T>(row[j], own[j], down[i] * along[j]);
  }
}

template <class T>
Batch<T> Lines<T>::batch(Index first, Index most, View<const T> other, Index bytes,
                         Room& room) const {
  most = std::min<Index>(most, kernel_.lanes);
  if (sparse) return gather(first, most, other, bytes, room);
  T* const block = packed_.size() ? &packed_[offset(first)]
                                  : room.values.reserve(offset(across ? kernel_.lanes : most));
  if (!packed_.size()) read(first, most, block);
  Batch<T> batch;
  batch.first = first, batch.count = int(most);
  for (int n = 0; n < (across ? 1 : most); ++n) {
    const T* const x = block + offset(n);
    batch.lines[n] = {
        x, weighted ? x + longest : nullptr, longest, other.data, other.col_stride, gap_weight};
  }
  return batch;
}

// Each line takes room for its values, its weights and its part of the other factor.
template <class T>
Batch<T> Lines<T>::gather(Index first, Index most, View<const T> other, Index bytes,
                          Room& room) const {
  const Field<T>& x = fields_[0];
  const Index rows = 1 + weighted + padded<T>(other.cols), space = bytes / Index(sizeof(T));
  const auto size_of = [&](Index line) { return padded<T>(x.starts[line + 1] - x.starts[line]); };
  T* out = room.values.reserve(std::max(space, rows * longest));
  std::int32_t* const indices = room.indices.reserve(longest + 1);
  Batch<T> batch;
  batch.first = first, batch.count = 0;
  for (Index line = first, used = 0; line < first + most; ++line) {
    const Index size = size_of(line), start = x.starts[line], stored = x.starts[line + 1] - start;
    if ((used += rows * size) > space && line > first) break;
    for (Index part = 0; part <= weighted; ++part)
      std::fill_n(std::copy_n(fields_[part].values.data() + start, stored, out + part * size),
                  size - stored, 0);
    std::fill_n(std::copy_n(x.indices.data() + start, stored, indices), size - stored, other.rows);
    T* const g = out + (1 + weighted) * size;
    kernel_.gather(other, indices, size, g);
    batch.lines[batch.count++] = {out, weighted ? out + size : nullptr, size, g, size, gap_weight};
    out += rows * size;
  }
  return batch;
}

template class Lines<float>;
template class Lines<double>;

}  // namespace pynmf::weighted
