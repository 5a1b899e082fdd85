#include "dtw/sweep.hpp"

#include <bit>

#include "dtw/series.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::warping {
namespace {

// Slabs begin at multiples of this, so that no two share a word of moves.
constexpr Index slab_unit = 64;

// About 30 ms, so that a call can be stopped.
constexpr double flops_per_task = 1e9;

template <class T>
const StripKernel<T>& choose_kernel(const Window& window, const Problem<T>& problem) {
  const auto& all = kernels<StripKernels<T>>();
  const auto effort = [&](auto& kernel) {
    return Effort(kernel, window, problem.dims).for_one_pair();
  };
  return effort(all.low) < effort(all.tall) ? all.low : all.tall;
}

}  // namespace

int threads_for_pair(Index span, Index dims, const Execution& execution) {
  return team_size(execution, span / slab_unit, double(span) * longest_slab * double(dims + 1));
}

template <class T>
Sweep<T>::Sweep(Index rows, Index cols, Problem<T> problem, const DtwOptions& options,
                const Execution& execution)
    : options_(options),
      execution_(execution),
      window_(rows, cols, options),
      problem_(problem),
      kernel_(choose_kernel(window_, problem)),
      height_shift_(std::countr_zero(unsigned(kernel_.height))),
      state_size_(state_size(kernel_, options.steps)) {
  if (options.radius >= 0 || options.open_end) fill_band(0, band_);
  while (slab_length_ > slab_unit &&
         double(slab_length_ * slab_length_) * problem.dims > flops_per_task)
    slab_length_ /= 2;
  // Shorter slabs keep the threads' triangles small.
  const Index span = std::min(rows, window_.width());
  const int threads = threads_for_pair(span, problem.dims, execution);
  if (threads > 1)
    slab_length_ = std::min(slab_length_, round_up(span / (6 * threads) + 1, slab_unit));
}

template <class T>
Sweep<T>::Sweep(View<const T> a, View<const T> b, const DtwOptions& options, bool along_frames,
                const Execution& execution)
    : Sweep(a.rows, b.rows, make_problem<T>(a.cols, options), options, execution) {
  problem_.b_length = b.rows;
  if (along_frames) {
    problem_.large_a = a;
    problem_.large_b = b;
    return;
  }
  const bool large = Effort(kernel_, window_, a.cols).large;
  const Index a_size = large ? 0 : round_up(a.rows, kernel_.height) * a.cols;
  const Index b_size = b.cols * (large ? transposed_stride(b.rows, kernel_.lanes)
                                       : round_up(b.rows, kernel_.registers));
  T* packed_a = packed_.reserve(a_size + b_size + 2 * b_margin);
  T* packed_b = packed_a + a_size + b_margin;
  std::fill_n(packed_b - b_margin, b_margin, T(0));
  std::fill_n(packed_b + b_size, b_margin, T(0));
  if (large) {
    problem_.large_a = a;
    kernels<StripKernels<T>>().pack_transposed(b, packed_b);
  } else {
    kernel_.pack_a(a, packed_a);
    kernel_.pack_b(b, 0, packed_b);
  }
  problem_.a = packed_a;
  problem_.b = packed_b;
}

template <class T>
Sweep<T>::Sweep(View<const T> costs, const DtwOptions& options, const Execution& execution)
    : Sweep(costs.rows, costs.cols, make_problem<T>(1, options), options, execution) {
  problem_.costs = costs;
}

template <class T>
DtwResult Sweep<T>::solve(bool with_path, T ceiling) {
  ceiling_ = ceiling;
  const Index last_row = window_.rows() - 1;
  Cell cell{last_row, last_row + window_.last(last_row)};
  if (with_path) {
    trace({}, cell, options_.path_memory);
    std::reverse(result_.path.begin(), result_.path.end());
  } else {
    Frontier last{cell.time + 1};
    advance({}, last, cell, nullptr);
  }
  result_.cost = end_.cost;
  return std::move(result_);
}

// The times in a slab at which a strip has cells that the target depends on.
template <class T>
auto Sweep<T>::times(Index strip, Range slab, Cell target) const -> Range {
  const Index row = strip << height_shift_;
  const Window::Times own = window_.times(row, kernel_.height);
  const Index needed = target.time + 1 - std::max<Index>(target.row - row - kernel_.height, 0);
  return {std::max(own.begin, slab.begin), std::min({own.end, slab.end, needed})};
}

// The strips that have such times.
template <class T>
auto Sweep<T>::strips(Range slab, Cell target) const -> Range {
  const Index count = (target.row >> height_shift_) + 1;
  if (slab.begin == 0 && slab.end > target.time && searching_) return {0, count};
  const auto count_while = [&](auto holds) {
    Index low = 0;
    for (Index high = count; low < high;) {
      const Index middle = (low + high) / 2;
      holds(middle) ? low = middle + 1 : high = middle;
    }
    return low;
  };
  return {count_while([&](Index s) { return times(s, slab, target).end <= slab.begin; }),
          count_while([&](Index s) { return times(s, slab, target).begin < slab.end; })};
}

// Where a row lies in its strip's registers.
template <class T>
Index Sweep<T>::slot(Index row) const {
  const Index p = row & (kernel_.height - 1), registers = kernel_.registers;
  return ((p & (registers - 1)) + 1) * kernel_.lanes - 1 -
         (p >> std::countr_zero(size_t(registers)));
}

template <class T>
void Sweep<T>::fill_band(Index row, T* band) const {
  for (Index i = row; i < row + kernel_.height; ++i) {
    band[slot(i)] = T(window_.first_time(i) - window_.first_time(row));
    band[kernel_.height + slot(i)] = T(window_.last_time(i) - window_.last_time(row));
  }
}

// Computes what the target needs from one frontier to the next. `to` comes with its time, and with
// room for its states if they are wanted.
template <class T>
void Sweep<T>::advance(const Frontier& from, Frontier& to, Cell target, const Moves* moves) {
  Buffer<T> memory[2];
  Frontier current = from;
  for (int turn = 0; current.time + slab_length_ < to.time; turn ^= 1) {
    Frontier next{current.time + slab_length_};
    const Index size = strips({next.time, next.time + 1}, target).size() * state_size_;
    next.states = memory[turn].reserve(std::bit_ceil(size_t(size)));
    run_slab(current, next, target, moves);
    current = next;
  }
  run_slab(current, to, target, moves);
}

template <class T>
void Sweep<T>::run_slab(const Frontier& from, Frontier& to, Cell target, const Moves* moves) {
  const Range slab{from.time, to.time}, all = strips(slab, target);
  if (to.states) to.first_strip = strips({to.time, to.time + 1}, target).begin;
  const double flops = double(all.size() << height_shift_) * slab.size() * (problem_.dims + 1);
  if (flops < 1e5 && slab.begin == 0) return run_strips(from, to, all, all, target, moves);
  // A part is worth having if it is no smaller than its triangle.
  const Index most = std::max<Index>((all.size() << height_shift_) / slab_length_, 1);
  const int threads = team_size(execution_, most, flops);
  const Index parts = std::min(round_up(Index(flops / flops_per_task) + 1, threads), most);
  parallel_for(execution_, parts, threads, [&](Index part, int) {
    const Range own{all.begin + all.size() * part / parts,
                    all.begin + all.size() * (part + 1) / parts};
    run_strips(from, to, all, own, target, moves);
  });
}

template <class T>
void Sweep<T>::run_strips(const Frontier& from, const Frontier& to, Range all, Range own,
                          Cell target, const Moves* moves) {
  const Range slab{from.time, to.time};
  const Index last_row = window_.rows() - 1;
  alignas(64) T edge[longest_slab], curve[2 * max_slots], final_state[3 * max_slots];
  Buffer<T> tap;
  std::fill_n(edge, slab.size(), infinity<T>);
  const Index triangle = (slab.size() >> height_shift_) + 1;
  // A strip that is skipped leaves no total within the ceiling on the edge.
  bool skipped = false;
  for (Index s = std::max(all.begin, own.begin - triangle); s < own.end; ++s) {
    Range span = times(s, slab, target);
    if (s < own.begin)
      span.end = std::min(span.end, slab.end - ((own.begin - s - 1) << height_shift_));
    if (span.size() == 0) continue;
    const Index row = s << height_shift_;
    const Window::Times whole = window_.times(row, kernel_.height);
    Strip<T> strip{row,
                   span.begin,
                   span.end,
                   whole.free_begin,
                   whole.free_end,
                   band_,
                   window_.first_time(row),
                   window_.last_time(row),
                   edge + (span.begin - slab.begin)};
    if (whole.begin < slab.begin)
      strip.state_in = from.states + (s - from.first_strip) * state_size_;
    if (s >= own.begin && to.states && s >= to.first_strip)
      strip.state_out = to.states + (s - to.first_strip) * state_size_;
    if (s >= own.begin && moves)
      strip.moves = moves->words +
                    (moves->origins[s - moves->first_strip] + span.begin / kernel_.moves_per_word) *
                        kernel_.lanes;
    if (s == 0 && options_.open_begin) std::fill_n(strip.edge, span.size(), T(0));
    skipped = ceiling_ < infinity<T> &&
              (strip.state_in ? above_ceiling(strip.state_in, state_size_) : s > 0) &&
              (skipped || above_ceiling(strip.edge, span.size()));
    if (skipped) {
      if (strip.state_out) std::fill_n(strip.state_out, state_size_, infinity<T>);
      continue;
    }

    const bool ends = searching_ && row + kernel_.height > last_row;
    if (ends && options_.open_end) {
      strip.tap = tap.reserve(span.size() * kernel_.lanes);
      strip.tap_bit = 1 << (slot(last_row) / kernel_.lanes);
      strip.free_end = 0;
    } else if (ends && span.end > target.time) {
      strip.state_out = final_state;
    }
    if (window_.curved() && (span.begin < strip.free_begin || span.end > strip.free_end)) {
      fill_band(row, curve);
      strip.band = curve;
    }
    if (!kernel_.advance(problem_, strip)) check_costs(strip);

    if (strip.state_out == final_state)
      end_.offer(final_state[slot(last_row)], target.time, options_);
    for (Index t = 0; strip.tap && t < span.size(); ++t)
      end_.offer(strip.tap[t * kernel_.lanes + slot(last_row) % kernel_.lanes], span.begin + t,
                 options_);
  }
}

template <class T>
bool Sweep<T>::above_ceiling(const T* totals, Index count) const {
  return std::all_of(totals, totals + count, [&](T total) { return total > ceiling_; });
}

template <class T>
void Sweep<T>::check_costs(const Strip<T>& strip) const {
  for (Index i = strip.row; i < std::min(strip.row + kernel_.height, window_.rows()); ++i) {
    const Index last = std::min(window_.last(i), strip.end - 1 - i);
    for (Index j = std::max(window_.first(i), strip.begin - i); j <= last; ++j) {
      const T cost = problem_.costs(i, j);
      if (!(cost > -infinity<T>))
        refuse("costs holds ", std::isnan(cost) ? "NaN" : "minus infinity", " at (", i, ", ", j,
               "); to forbid a cell, use infinity");
    }
  }
}

// After the first pass, moves `cell` to the end of the path. Returns whether there is a path.
template <class T>
bool Sweep<T>::found_end(Cell& cell) {
  if (!searching_) return true;
  searching_ = false;
  if (!std::isfinite(end_.cost)) return false;
  cell.time = end_.time;
  result_.path.reserve(cell.time + 1);
  return true;
}

// Follows the path back from `cell` until it has passed the frontier, or its start.
template <class T>
void Sweep<T>::trace(const Frontier& from, Cell& cell, Index memory) {
  const Range span{from.time, cell.time + 1}, all = strips(span, cell);
  Index steps = 0;
  for (Index s = all.begin; s < all.end; ++s) steps += times(s, span, cell).size();
  const Index words = (steps / kernel_.moves_per_word + 2 * all.size()) * kernel_.lanes;
  const Index breadth = (steps / span.size() + 1) << height_shift_;  // Cells at an average time.
  // Recording moves slows the recurrence. It beats a second look at the path's surroundings only
  // if those are much of the whole, or if local costs are most of the work.
  const bool record = breadth < 192 + 32 * problem_.dims && words * Index(sizeof(T)) <= memory;
  if (record || span.size() <= slab_unit) return trace_moves(from, cell, words);

  const double bytes_per_time = double(steps) / span.size() * state_size_ * sizeof(T);
  const double affordable = std::max(0.75 * memory / bytes_per_time, 2.0);
  const Index interval =
      round_up(std::min(std::max({Index(span.size() / affordable), breadth / 16, 2 * slab_unit}),
                        span.size() / 2),
               slab_unit);
  const auto size_at = [&](Index time) {
    return strips({time, time + 1}, cell).size() * state_size_;
  };
  Index size = 0;
  for (Index t = span.begin + interval; t < span.end; t += interval) size += size_at(t);
  const Buffer<T> states(size);
  std::vector<Frontier> frontiers{from};
  for (Index t = span.begin + interval, used = 0; t < span.end; used += size_at(t), t += interval) {
    Frontier next{t, 0, states.data() + used};
    advance(frontiers.back(), next, cell, nullptr);
    frontiers.push_back(next);
  }
  if (Frontier last{span.end}; searching_) advance(frontiers.back(), last, cell, nullptr);
  if (!found_end(cell)) return;
  for (; !frontiers.empty() && cell.row >= 0; frontiers.pop_back())
    if (cell.time >= frontiers.back().time) trace(frontiers.back(), cell, memory / 4);
}

template <class T>
void Sweep<T>::trace_moves(const Frontier& from, Cell& cell, Index words) {
  const Range span{from.time, cell.time + 1}, all = strips(span, cell);
  const int word_shift = std::countr_zero(unsigned(kernel_.moves_per_word));
  Scratch<MoveWord<T>, 1024> word_memory;
  Scratch<Index, 32> origin_memory;
  Index* origins = origin_memory.reserve(all.size());
  for (Index s = all.begin, used = 0; s < all.end; ++s) {
    const Range own = times(s, span, cell);
    origins[s - all.begin] = used - (own.begin >> word_shift);
    if (own.size()) used += ((own.end - 1) >> word_shift) - (own.begin >> word_shift) + 1;
  }
  const Moves moves{all.begin, origins, word_memory.reserve(words)};
  Frontier last{span.end};
  advance(from, last, cell, &moves);
  if (!found_end(cell)) return;

  const Index registers = kernel_.registers, lanes = kernel_.lanes;
  const Index last_in_word = kernel_.moves_per_word - 1;
  const int register_shift = std::countr_zero(size_t(registers));
  const bool asymmetric = options_.steps == DtwSteps::asymmetric;
  auto [row, time] = cell;
  const int lane_shift = std::countr_zero(size_t(lanes));
  while (row >= 0 && time >= span.begin) {
    const Index top = row & -kernel_.height, origin = origins[(row >> height_shift_) - all.begin];
    while (row >= top && time >= span.begin) {
      result_.path.push_back({row, time - row});
      const Index word = (origin + (time >> word_shift)) << lane_shift;
      const Index lane = ~(row >> register_shift) & (lanes - 1);
      const Index bit = 2 * ((~time & last_in_word) << register_shift | (row & (registers - 1)));
      const Index move = moves.words[word + lane] >> bit & (not_diagonal | not_above);
      const Index beside = move == (not_diagonal | not_above);
      row -= 1 - (beside & !asymmetric);
      time -= 2 - (move & not_diagonal) + 2 * (beside & asymmetric);
    }
  }
  cell = {row, time};
}

template class Sweep<float>;
template class Sweep<double>;

}  // namespace pynmf::warping
