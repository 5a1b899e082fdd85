#include "dtw/lanes.hpp"

#include <cstring>
#include <utility>

#include "dtw/route.hpp"
#include "dtw/series.hpp"

namespace pynmf::warping {
namespace {

// Longer series are warped one pair at a time. This bounds memory, and keeps times exact in float.
constexpr Index most_values = 1 << 20;

}  // namespace

template <class T>
Lanes<T>::Lanes(Index dims, const DtwOptions& options)
    : options_(options),
      kernel_(kernels<StripKernels<T>>().pairs),
      bounds_(kernels<BoundKernels<T>>()),
      problem_(make_problem<T>(dims, options)) {}

template <class T>
void Lanes<T>::assign(SeriesList<T> members) {
  const auto length = &View<const T>::rows;
  if (!std::ranges::equal(members, members_, {}, length, length)) rows_ = 0;
  members_.assign(members.begin(), members.end());
  packed_ = false;
}

template <class T>
void Lanes<T>::warp(View<const T> a, double* distances, const Execution& execution,
                    Pruning<T> pruning, Index first) {
  const Index count = members_.size();
  if (a.rows != rows_) plan(a.rows);
  const bool pruned = pruning.limit < infinity<T>;
  const bool together =
      effort_ < (pruned ? 3 : 1) * effort_alone_ * double(count - first) / double(count);
  T costs[max_lanes];
  if (together) run(a, costs, execution, pruning);
  for (Index lane = first; lane < count; ++lane) {
    const View<const T> b = members_[lane];
    if (together && !alone_[lane]) {
      distances[lane] = to_distance(costs[lane], options_.metric);
      if (costs[lane] > pruning.limit || !out_of_range(distances[lane], a, b)) continue;
    }
    execution.poll();
    distances[lane] = solve_pair(a, b, options_, false, execution).distance;
  }
}

template <class T>
void Lanes<T>::paths(View<const T> a, DtwResult* results, const Execution& execution) {
  if (a.rows != rows_) plan(a.rows);
  const bool together = problem_.plain_scalars() && suits_diagonals(options_) &&
                        std::max(rows_, problem_.b_length) <= longest_traced &&
                        effort_ < 2 * effort_alone_;
  if (together && trace_together(a, results, execution)) return;
  for (std::size_t lane = 0; lane < members_.size(); ++lane) {
    execution.poll();
    results[lane] = solve_pair(a, members_[lane], options_, true, execution);
  }
}

// Returns false if a distance is out of range.
template <class T>
bool Lanes<T>::trace_together(View<const T> a, DtwResult* results, const Execution& execution) {
  const Index R = kernel_.registers, L = kernel_.lanes, count = members_.size();
  // Strips reach a little past the sides of the matrix. Above its first cell all is infinite.
  const Index margin = R + 2, stride = (problem_.b_length + 2 * margin) * L;
  T* const memory = totals_.reserve((round_up(rows_, R) + 1) * stride);
  std::fill_n(memory, stride + margin * L, infinity<T>);
  const View<T> totals{memory + stride + margin * L, rows_, problem_.b_length, stride, L};
  T costs[max_lanes];
  run(a, costs, execution, {}, totals);

  std::array<Index, 2> cells[max_lanes];
  for (Index lane = 0; lane < count; ++lane) {
    DtwResult& result = results[lane];
    result.cost = costs[lane];
    result.distance = std::sqrt(result.cost);
    if (out_of_range(result.distance, a, members_[lane])) return false;
    result.path.assign(1, cells[lane] = {rows_ - 1, members_[lane].rows - 1});
  }
  // The lanes take turns, so that their waits for memory overlap.
  for (bool moved = true; std::exchange(moved, false);)
    for (Index lane = 0; lane < count; ++lane) {
      auto [i, j] = cells[lane];
      if (i + j == 0) continue;
      const T* const here = &totals(i, j) + lane;
      const T straight = here[-stride - L], above = here[-stride], beside = here[-L];
      const bool bent = std::min(above, beside) < straight, sideways = beside < above;
      cells[lane] = {i -= !(bent & sideways), j -= !(bent & !sideways)};
      results[lane].path.push_back({i, j});
      moved = true;
    }
  for (Index lane = 0; lane < count; ++lane) std::ranges::reverse(results[lane].path);
  return true;
}

template <class T>
void Lanes<T>::plan(Index rows) {
  const Index R = kernel_.registers, L = kernel_.lanes, dims = problem_.dims;
  const Index members = members_.size();
  const bool banded = options_.radius >= 0 || options_.max_slope != 0;
  // The lanes past the members copy the last.
  const auto cols = [&](Index lane) { return members_[std::min(lane, members - 1)].rows; };
  Index window_of[max_lanes], longest = 0;
  windows_.clear();
  for (Index lane = 0; lane < L; ++lane) {
    if (lane == 0 || cols(lane) != cols(lane - 1))
      windows_.emplace_back(rows, cols(lane), options_);
    window_of[lane] = windows_.size() - 1;
    if (cols(lane) > cols(longest)) longest = lane;
    lengths_[lane] = T(cols(lane));
  }
  rows_ = rows;
  shortest_ = std::ranges::min(members_, {}, &View<const T>::rows).rows;
  problem_.b_length = cols(longest);

  const Window& widest = windows_[window_of[longest]];
  const auto& all = kernels<StripKernels<T>>();
  effort_ = Effort(kernel_, widest, dims).in_place;
  if (widest.width() * dims * L * sizeof(T) > 1 << 19) effort_ *= 1.5;  // b leaves the cache.
  effort_alone_ = 0;
  for (Index lane = 0; lane < members; ++lane) {
    alone_[lane] = choose_route<T>(rows, cols(lane), dims, options_).along_frames;
    if (alone_[lane]) continue;
    effort_alone_ += Effort(all.tall, windows_[window_of[lane]], dims).for_one_pair() +
                     double(2 * (rows + cols(lane)) * dims + 1000);
  }
  if (std::max(rows, problem_.b_length) * dims > most_values ||
      needs_double<T>(rows, problem_.b_length, options_)) {
    effort_ = infinity<double>;
    return;
  }

  const Reach reach(rows, shortest_, options_.radius);
  narrow_ = shortest_ == problem_.b_length && problem_.plain_scalars() &&
            suits_diagonals(options_) && reach.below + reach.above < pair_diagonals &&
            widest.width() <= pair_width;

  times_.resize((rows + R - 1) / R);
  for (Index row = 0; row < rows; row += R) {
    Window::Times& times = times_[row / R] = widest.times(row, R);
    if (!banded) continue;
    for (const Window& window : windows_) {
      const Window::Times own = window.times(row, R);
      times = {std::min(times.begin, own.begin), std::max(times.end, own.end),
               std::max(times.free_begin, own.free_begin), std::min(times.free_end, own.free_end)};
    }
  }
  const Index band_rows = widest.curved() ? round_up(rows, R) : R;
  bands_.reserve(2 * band_rows * L);
  for (Index row = 0; row < band_rows; row += R)
    for (Index r = 0; r < R; ++r)
      for (Index lane = 0; lane < L; ++lane) {
        const Window& window = windows_[window_of[lane]];
        bands_[(2 * row + r) * L + lane] = T(window.first_time(row + r) - 2 * row);
        bands_[(2 * row + R + r) * L + lane] = T(window.last_time(row + r) - 2 * row);
      }
}

template <class T>
void Lanes<T>::pack_members() {
  const Index size = problem_.b_length * problem_.dims * kernel_.lanes;
  problem_.b = b_.reserve(size);
  if (shortest_ < problem_.b_length) std::memset(b_.data(), 0, size * sizeof(T));
  for (std::size_t lane = 0; lane < std::size_t(kernel_.lanes); ++lane)
    kernel_.pack_b(members_[std::min(lane, members_.size() - 1)], int(lane), b_.data());
  packed_ = true;
}

template <class T>
void Lanes<T>::run(View<const T> a, T* costs, const Execution& execution, Pruning<T> pruning,
                   View<T> totals) {
  const Index R = kernel_.registers, L = kernel_.lanes, cols = problem_.b_length;
  if (!packed_) pack_members();
  const bool pruned = pruning.limit < infinity<T>;
  const Reach reach(rows_, cols, options_.radius);
  const bool worth_pruning = pruned && reach.diagonals() > 16 && rows_ > 64;
  if (narrow_ && !worth_pruning && !totals.data) {
    return kernels<DiagonalKernel<T>>().run_pairs(a, problem_.b, cols, reach.below, reach.above,
                                                  costs);
  }
  problem_.a = a_.reserve(round_up(rows_, R) * a.cols);
  kernel_.pack_a(a, a_.data());
  const Index duration = rows_ + cols + R;
  std::fill_n(edge_.reserve(duration * L), duration * L, infinity<T>);
  if (options_.open_begin) std::fill_n(edge_.data(), times_[0].end * L, T(0));
  if (pruned) {
    bounds_.tails(problem_, lengths_, pruning.envelope, tails_.reserve(cols * L));
    fill_limits(a, pruning);
  }
  std::fill_n(costs, L, infinity<T>);

  // The times at which the edge may hold a cell that is within the limit.
  Index live_begin = 0, live_end = options_.open_begin ? duration : 0;
  for (Index row = 0; row < rows_; row += R) {
    const Window::Times& times = times_[row / R];
    const Index begin = std::max(times.begin, live_begin);
    if (begin >= times.end) return;
    Strip<T> strip{row,
                   begin,
                   times.end,
                   times.free_begin,
                   times.free_end,
                   bands_.data() + (windows_[0].curved() ? 2 * row * L : 0),
                   2 * row,
                   2 * row,
                   edge_.data() + begin * L};
    if (totals.data)
      strip.totals = &totals(row, begin - row), strip.totals_stride = totals.row_stride / L - 1;
    if ((unpolled_ += double(times.end - begin) * a.cols) > 1e5) execution.poll(), unpolled_ = 0;
    if (row + R >= rows_) {
      strip.tap = tap_.reserve(duration * L);
      strip.tap_bit = 1 << (rows_ - 1 - row);
      strip.free_end = options_.open_end ? 0 : std::min(strip.free_end, rows_ + shortest_ - 2);
      kernel_.advance(problem_, strip);
      read_costs(strip, costs);
    } else if (pruned) {
      live_begin = run_pruned(strip, live_end, &limits_[row / R * L]);
      if (live_begin >= live_end) return;
    } else {
      kernel_.advance(problem_, strip);
    }
  }
}

// For each strip and lane, the limit less what the rows below the strip must pay.
template <class T>
void Lanes<T>::fill_limits(View<const T> a, Pruning<T> pruning) {
  const Index R = kernel_.registers, L = kernel_.lanes, strips = times_.size();
  std::fill_n(limits_.reserve(strips * L), strips * L, pruning.limit);
  for (Index lane = 0; pruning.second_boxes && lane < L; ++lane) {
    const Envelope<T> boxes = pruning.second_boxes[std::min<Index>(lane, members_.size() - 1)];
    for (Index s = strips - 1; s > 0; --s) {
      const Index first = s * R * a.cols, size = std::min(R, rows_ - s * R) * a.cols;
      limits_[(s - 1) * L + lane] =
          limits_[s * L + lane] -
          bounds_.total(a.data + first, size, boxes.from(first), problem_.metric);
    }
  }
}

// Runs a strip until it has passed the live part of the edge and holds no live cell itself.
// Updates the end of the live part, and returns its beginning.
template <class T>
Index Lanes<T>::run_pruned(Strip<T>& strip, Index& live_end, const T* limits) {
  const Index R = kernel_.registers, L = kernel_.lanes, cols = problem_.b_length;
  const Index begin = strip.begin, end = strip.end, held = state_size(kernel_, options_.steps) / L;
  alignas(64) T state[3 * max_slots];
  strip.state_out = state;
  for (Index stride = 3 * R;; stride *= 2) {
    strip.end = std::min(std::max(strip.begin, live_end) + stride, end);
    kernel_.advance(problem_, strip);
    if (strip.end == end) break;
    // No cell of the state is to the right of this column, so none has a smaller tail.
    const T* tail = &tails_[std::clamp<Index>(strip.end - 1 - strip.row, 0, cols - 1) * L];
    Index dead = 0;
    while (dead < held && bounds_.count_dead(state + dead * L, tail, 1, 1, limits)) ++dead;
    if (dead == held) break;
    strip.state_in = state;
    strip.begin = strip.end;
    strip.edge = &edge_[strip.begin * L];
  }
  // The edge at time t holds column t - shift of the strip's last row.
  const Index shift = strip.row + R;
  const Index from = std::max(begin, shift), to = std::min(strip.end, shift + cols);
  if (from >= to) return live_end = 0;
  const auto dead_from = [&](Index time, Index count, Index direction) {
    return bounds_.count_dead(&edge_[time * L], &tails_[(time - shift) * L], count, direction,
                              limits);
  };
  const Index live_begin = from + dead_from(from, to - from, 1);
  live_end = to - dead_from(to - 1, to - live_begin, -1);
  std::fill(&edge_[live_end * L], &edge_[strip.end * L], infinity<T>);
  return live_begin;
}

template <class T>
void Lanes<T>::read_costs(const Strip<T>& last, T* costs) const {
  for (std::size_t lane = 0; lane < members_.size(); ++lane) {
    const Index corner = rows_ + members_[lane].rows - 2;
    const Index from = options_.open_end ? last.begin : std::max(corner, last.begin);
    BestEnd end;
    for (Index t = from; t <= std::min(corner, last.end - 1); ++t)
      end.offer(last.tap[(t - last.begin) * kernel_.lanes + lane], t, options_);
    costs[lane] = T(end.cost);
  }
}

template class Lanes<float>;
template class Lanes<double>;

}  // namespace pynmf::warping
