#include "dtw/diagonals.hpp"
#include "dtw/frame_sums.hpp"
#include "dtw/layout.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

// A source of local costs gives those of the L cells (round - q, round + odd + q - below), for q
// from r * L on, once it has been told the round. Above and left of the matrix they are infinite.

// Small frames, packed as [dim][time]: a backwards, and both between infinite margins.
template <class T, int R>
class PackedFrames {
 public:
  PYNMF_INLINE explicit PackedFrames(const Diagonals<T>& problem)
      : rows_(problem.a.rows),
        cols_(problem.b.rows),
        below_(problem.below),
        stride_(problem.a.rows + problem.b.rows + 4 * margin),
        dims_(problem.a.cols),
        absolute_(problem.rule.metric == DtwMetric::absolute) {
    const View<const T> a = problem.a, b = problem.b;
    T *a_copy = problem.memory + margin, *b_copy = a_copy + a.rows + 2 * margin;
    pack<-1>(a, infinity<T>, a_copy);
    pack<1>(b, -infinity<T>, b_copy);
    a_ = a_copy + a.rows - 1;
    b_ = b_copy - problem.below;
  }

  // For scalars. It needs no seek().
  PYNMF_INLINE Vec<T> differences(Index round, int odd, int r) const {
    return load(a_ - round + r * L) - load(b_ + round + odd + r * L);
  }

  PYNMF_INLINE void seek(Index round) {
    if (round > filled_ + 1) absolute_ ? fill<true>(round) : fill<false>(round);
  }
  PYNMF_INLINE Vec<T> costs(Index round, int odd, int r) const {
    return costs_[r][2 * (round - filled_) + odd];
  }

 private:
  static constexpr int L = lanes<T>, margin = (R + 1) * L;

  template <int direction>
  PYNMF_INLINE void pack(View<const T> series, T outside, T* copy) const {
    for (Index k = 0; k < dims_; ++k)
      for (int i = 0; i < margin; i += L) {
        store(copy + k * stride_ - margin + i, splat(outside));
        store(copy + k * stride_ + series.rows + i, splat(outside));
      }
    const Index first = direction > 0 ? 0 : series.rows - 1;
    if (dims_ > 1)
      return transpose_series<T>(
          {&series(first, 0), series.rows, dims_, direction * series.row_stride, series.col_stride},
          copy, stride_);
    for (Index i = 0; i < series.rows; ++i) copy[first + direction * i] = series(i, 0);
  }

  // Two rounds at once, which share their loads.
  template <bool absolute>
  PYNMF_INLINE void fill(Index round) {
    for (int r = 0; r < R; ++r) {
      const Index i = round - r * L, j = round + r * L - below_;  // Of the first lane.
      const bool inside = i >= -1 && i - L < rows_ && j + L >= -1 && j < cols_;
      const Vec<T> start = in_register(splat(inside ? T(0) : infinity<T>));
      Vec<T> sums[4] = {start, start, start, start};
      const T *a = a_ - round + r * L, *b = b_ + round + r * L;
      for (Index k = 0; inside && k < dims_; ++k, a += stride_, b += stride_) {
        const Vec<T> x[] = {in_register(load(a)), in_register(load(a - 1))};
        const Vec<T> y[] = {load(b), in_register(load(b + 1)), load(b + 2)};
        PYNMF_UNROLL
        for (int v = 0; v < 4; ++v)
          sums[v] = add_difference<T>(sums[v], x[v / 2] - y[(v + 1) / 2], absolute);
      }
      PYNMF_UNROLL
      for (int v = 0; v < 4; ++v) costs_[r][v] = sums[v];
    }
    filled_ = round;
  }

  const T *a_, *b_;
  const Index rows_, cols_, below_, stride_, dims_;
  const bool absolute_;
  Index filled_ = -2;
  Vec<T> costs_[R][4];
};

// Large frames, read where they lie. Costs are computed two rows at a time, a few rounds ahead of
// their use, and wait in a ring.
template <class T>
class WholeFrames {
 public:
  PYNMF_INLINE explicit WholeFrames(const Diagonals<T>& problem) : p_(problem) {
    for (Index time = 0; time < min(times, p_.a.rows + p_.b.rows + 2); ++time)
      for (int q = 0; q < width; q += L)
        store(slot(time + p_.below / 2 * 2, q), splat(infinity<T>));
  }

  PYNMF_INLINE void seek(Index round) {
    for (; row_ <= round + lead && row_ < p_.a.rows; row_ += 2)
      p_.rule.metric == DtwMetric::absolute ? fill_rows<true>() : fill_rows<false>();
  }
  PYNMF_INLINE Vec<T> costs(Index round, int odd, int r) {
    return load(slot(2 * round + odd, r * L));
  }

 private:
  static constexpr int L = lanes<T>, width = 16, lead = 4, C = 4;
  static constexpr Index times = 64, stride = width + 8;  // Blocks reach a little past the band.
  static_assert(2 * width >= most_whole_diagonals && 2 * (lead + width + C) < times);

  PYNMF_INLINE T* slot(Index time, Index q) {
    return ring_ + (time & (times - 1)) * stride + 8 + q;
  }

  template <bool absolute>
  PYNMF_INLINE void fill_rows() {
    const View<const T> a = p_.a, b = p_.b;
    const Index i = row_, below = p_.below, last = min(i + 1 + p_.above, b.rows - 1);
    const Ahead ahead{ahead_by(2, a), ahead_by(2, b)};
    const T* x[] = {&a(i, 0), &a(min(i + 1, a.rows - 1), 0)};
    for (Index j = max<Index>(i - below, 0); j <= last; j += C) {
      const T* y[C];
      PYNMF_UNROLL
      for (int c = 0; c < C; ++c) y[c] = &b(min(j + c, last), 0);
      block_along<absolute, 2, C>(
          x, y, 0, a.cols,
          [&](int r, int c, T cost) {
            *slot(i + j + below + (r + c), (j - i + below + (c - r)) >> 1) = cost;
          },
          ahead);
    }
  }

  const Diagonals<T>& p_;
  Index row_ = 0;
  alignas(64) T ring_[times * stride + 8];
};

template <class T, int R, class Frames, bool plain, bool record>
T run(const Diagonals<T>& problem) {
  using V = Vec<T>;
  constexpr int L = lanes<T>;
  const Index n = problem.a.rows, m = problem.b.rows, below = problem.below;
  Frames frames(problem);
  const T penalty = problem.rule.penalty;
  const bool euclidean = problem.rule.metric == DtwMetric::euclidean;
  const T later_weight = problem.rule.steps == DtwSteps::symmetric2 ? 2 : 1;
  T weight = 1;  // Of a diagonal step. The first cell counts once.

  const V outside = splat(infinity<T>);
  V totals[2][R], walls[2];  // A wall makes the diagonals past the band infinite.

  PYNMF_UNROLL
  for (int v = 0; v < 2 * R; ++v) {
    const V diagonals = 2 * lane_numbers<T>() + T(v % 2 + v / 2 * 2 * L);
    totals[v % 2][v / 2] = diagonals == T(below) ? V{} : outside;
    walls[v % 2] = diagonals > T(below + problem.above) ? outside : -outside;
  }

  const Index corner = m - n + below;  // The diagonal of the last cell.
  std::uint16_t* words = problem.moves;
  for (Index round = below / 2; round < n + corner / 2; ++round, weight = later_weight) {
    Vec<MoveWord<T>> moves = {};
    if constexpr (!plain) frames.seek(round);
    PYNMF_UNROLL
    for (int v = 0; v < 2 * R; ++v) {
      const int odd = v / R, r = v % R;
      const V* other = totals[!odd];
      const V shifted = odd ? window_of<1>(other[r], r + 1 < R ? other[r + 1] : outside)
                            : window_of<L - 1>(r ? other[r - 1] : outside, other[r]);
      const auto walled = [&](V term) { return r == R - 1 ? max(walls[odd], term) : term; };
      V& total = totals[odd][r];
      V straight = total, bent = min(other[r], shifted);
      if constexpr (plain) {
        const V difference = walled(frames.differences(round, odd, r));
        total = add_square(min(min(total, other[r]), shifted), difference);
      } else {
        V term = walled(frames.costs(round, odd, r));
        if (euclidean) term = roots<T>(term);
        straight += weight * term;
        bent += term + penalty;
        total = min(bent, straight);
      }
      if constexpr (record)
        record_move(moves, 4 * r + 2 * odd, straight, bent, odd ? shifted : other[r],
                    odd ? other[r] : shifted);
    }
    if constexpr (record) {
      const auto narrow = __builtin_convertvector(moves, Vec<std::uint16_t, L>);
      __builtin_memcpy(words + round * L, &narrow, sizeof narrow);
    }
  }
  T last[2][R * L];
  PYNMF_UNROLL
  for (int v = 0; v < 2 * R; ++v) store(last[v % 2] + v / 2 * L, totals[v % 2][v / 2]);
  return last[corner % 2][corner / 2];
}

template <class T, int R, bool record>
T choose_frames(const Diagonals<T>& problem) {
  if (problem.rule.plain_scalars()) return run<T, R, PackedFrames<T, R>, true, record>(problem);
  if constexpr (2 * (R - 1) * lanes<T> < most_whole_diagonals)
    if (!problem.memory) return run<T, R, WholeFrames<T>, false, record>(problem);
  return run<T, R, PackedFrames<T, R>, false, record>(problem);
}

// Radius 0 leaves one path, and no choice.
template <class T>
T sum_main_diagonal(const Diagonals<T>& problem) {
  const View<const T> a = problem.a, b = problem.b;
  if (problem.moves) __builtin_memset(problem.moves, 0, a.rows * lanes<T> * sizeof *problem.moves);
  T total = 0;
  for (Index i = 0; i < a.rows; ++i) {
    const T *const x = &a(i, 0), *const y = &b(i, 0);
    if (a.cols == 1)
      total = add_square(total, *x - *y);
    else
      block_along<false, 1, 1>(&x, &y, 0, a.cols, [&](int, int, T cost) { total += cost; });
  }
  return total;
}

template <class T, int R = 1>
T run_in_fewest_registers(const Diagonals<T>& problem) {
  if (problem.below + problem.above == 0 && problem.rule.plain() &&
      (problem.a.cols == 1 || !problem.memory))
    return sum_main_diagonal(problem);
  if constexpr (R < diagonal_registers)
    if (problem.below + problem.above >= 2 * R * lanes<T>)
      return run_in_fewest_registers<T, R + 1>(problem);
  return problem.moves ? choose_frames<T, R, true>(problem) : choose_frames<T, R, false>(problem);
}

// With one pair in each lane, each diagonal is a vector. Rows are short, so the processor overlaps
// them.
template <class T>
void run_pairs(View<const T> a, const T* b, Index b_length, Index below, Index above, T* costs) {
  using V = Vec<T>;
  const V ones = hidden_ones<T>(), outside = splat(infinity<T>);
  V totals[pair_diagonals + 1];
  for (Index d = 0; d <= below + above + 1; ++d) totals[d] = d == below ? V{} : outside;
  for (Index i = 0; i < a.rows; ++i) {
    const Index first = max<Index>(below - i, 0), last = below + min(above, b_length - 1 - i);
    const V value = splat(a(i, 0));
    V beside = outside, straight = totals[first];
    for (Index d = first; d <= last; ++d) {
      const V difference = value - ones * load(b + (i + d - below) * lanes<T>), up = totals[d + 1];
      totals[d] = beside = add_square(min(min(straight, up), beside), difference);
      straight = up;
    }
  }
  store(costs, totals[b_length - a.rows + below]);
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA::warp

namespace pynmf::warping {

template <class T>
template <Isa>
const DiagonalKernel<T>& DiagonalKernel<T>::compiled() {
  static constexpr DiagonalKernel table{PYNMF_ISA::lanes<T>,
                                        PYNMF_ISA::warp::run_in_fewest_registers<T>,
                                        PYNMF_ISA::warp::run_pairs<T>};
  return table;
}

template const DiagonalKernel<float>& DiagonalKernel<float>::compiled<PYNMF_ISA::this_isa>();
template const DiagonalKernel<double>& DiagonalKernel<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
