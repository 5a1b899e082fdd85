#include "dtw/diagonals.hpp"
#include "dtw/vectors.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

// Each source of local costs gives those of the L cells (round - q, round + odd + q - below), for q
// from `first` on. Outside the matrix they are infinite.

// Small frames, packed as [dim][time]: a backwards, and both between infinite margins.
template <class T>
struct PackedFrames {
  PYNMF_INLINE explicit PackedFrames(const Diagonals<T>& problem)
      : stride(problem.a.rows + problem.b.rows + 4 * diagonal_margin),
        dims(problem.a.cols),
        absolute(problem.rule.metric == DtwMetric::absolute) {
    T* a_copy = problem.memory + diagonal_margin;
    T* b_copy = a_copy + problem.a.rows + 2 * diagonal_margin;
    for (Index k = 0; k < dims; ++k) {
      pad<-1>(problem.a.block(0, k, problem.a.rows, 1), infinity<T>, a_copy + k * stride);
      pad<1>(problem.b.block(0, k, problem.b.rows, 1), -infinity<T>, b_copy + k * stride);
    }
    a = a_copy + problem.a.rows - 1;
    b = b_copy - problem.below;
  }

  template <int direction>
  PYNMF_INLINE static void pad(View<const T> series, T margin, T* __restrict copy) {
    for (int i = 0; i < diagonal_margin; i += lanes<T>) {
      store(copy - diagonal_margin + i, splat(margin));
      store(copy + series.rows + i, splat(margin));
    }
    T* first = direction > 0 ? copy : copy + series.rows - 1;
    for (Index i = 0; i < series.rows; ++i) first[direction * i] = series(i, 0);
  }

  PYNMF_INLINE Vec<T> differences(Index round, int odd, Index first) const {
    return load(a - round + first) - load(b + round + odd + first);
  }

  PYNMF_INLINE Vec<T> operator()(Index round, int odd, Index first) const {
    Vec<T> sum = {};
    for (Index k = 0; k < dims; ++k)
      sum = add_difference<T>(sum, differences(round, odd, first + k * stride), absolute);
    return sum;
  }

  const T *a, *b;
  Index stride, dims;
  bool absolute;
};

// Large frames, read where they lie. Costs are computed row by row, a few rounds ahead of their
// use.
template <class T>
class WholeFrames {
 public:
  explicit WholeFrames(const Diagonals<T>& problem)
      : a_(contiguous(problem.a, problem.memory)),
        b_(contiguous(problem.b, problem.memory + a_.rows * a_.cols)),
        below_(problem.below),
        diagonals_(problem.below + problem.above + 1),
        absolute_(problem.rule.metric == DtwMetric::absolute) {
    for (int i = 0; i < rounds * 2 * width; i += L) store(ring_ + i, splat(infinity<T>));
  }

  PYNMF_INLINE Vec<T> operator()(Index round, int odd, Index first) {
    if (!odd && !first)
      for (; row_ <= round + lead; ++row_) absolute_ ? fill_row<true>() : fill_row<false>();
    return load(&cost(round, odd, first));
  }

 private:
  static constexpr int L = lanes<T>, width = 16, rounds = 32, lead = 4;
  static_assert(2 * width >= most_whole_diagonals && lead + most_whole_diagonals / 2 < rounds);

  static View<const T> contiguous(View<const T> series, T* copy) {
    if (series.col_stride == 1) return series;
    for (Index i = 0; i < series.rows; ++i)
      for (Index k = 0; k < series.cols; ++k) copy[i * series.cols + k] = series(i, k);
    return {copy, series.rows, series.cols};
  }

  PYNMF_INLINE T& cost(Index round, Index odd, Index q) {
    return ring_[((round & (rounds - 1)) * 2 + odd) * width + q];
  }
  PYNMF_INLINE T& cost(Index diagonal) {
    return cost(row_ + (diagonal >> 1), diagonal & 1, diagonal >> 1);
  }

  template <bool absolute>
  PYNMF_INLINE void fill_row() {
    const Index end = row_ < a_.rows ? min(diagonals_, b_.rows + below_ - row_) : 0;
    for (Index d = end; d < diagonals_; ++d) cost(d) = infinity<T>;
    fill<absolute, 3>(max<Index>(below_ - row_, 0), end);
  }

  // C cells at a time, which share the loads of a.
  template <bool absolute, int C>
  PYNMF_INLINE void fill(Index d, Index end) {
    const Index dims = a_.cols, whole = dims & -L;
    for (; d + C <= end; d += C) {
      const T *x = &a_(row_, 0), *y = &b_(row_ + d - below_, 0);
      const auto differences = [&](int c, Index k) {
        return load(x + k) - load(y + c * b_.row_stride + k);
      };
      Vec<T> sums[C] = {};
      for (Index k = 0; k < whole; k += L)
        for (int c = 0; c < C; ++c)
          sums[c] = add_difference<T>(sums[c], differences(c, k), absolute);
      if (whole < dims) {  // The last vector overlaps the one before it.
        const auto fresh = lane_numbers<T>() >= T(L - (dims - whole));
        for (int c = 0; c < C; ++c)
          sums[c] =
              add_difference<T>(sums[c], fresh ? differences(c, dims - L) : Vec<T>{}, absolute);
      }
      for (int c = 0; c < C; ++c) cost(d + c) = sum_lanes<T>(sums[c]);
    }
    if constexpr (C > 1) fill<absolute, C - 1>(d, end);
  }

  const View<const T> a_, b_;
  const Index below_, diagonals_;
  const bool absolute_;
  Index row_ = 0;
  alignas(64) T ring_[rounds * 2 * width];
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

#pragma GCC unroll 8
  for (int v = 0; v < 2 * R; ++v) {
    const V diagonals = 2 * lane_numbers<T>() + T(v % 2 + v / 2 * 2 * L);
    totals[v % 2][v / 2] = diagonals == T(below) ? V{} : outside;
    walls[v % 2] = diagonals > T(below + problem.above) ? outside : -outside;
  }

  const Index corner = m - n + below;  // The diagonal of the last cell.
  std::uint16_t* words = problem.moves;
  for (Index round = below / 2; round < n + corner / 2; ++round, weight = later_weight) {
    Vec<MoveWord<T>> moves = {};
#pragma GCC unroll 8
    for (int v = 0; v < 2 * R; ++v) {
      const int odd = v / R, r = v % R;
      const V* other = totals[!odd];
      const V shifted = odd ? window_of<1>(other[r], r + 1 < R ? other[r + 1] : outside)
                            : window_of<L - 1>(r ? other[r - 1] : outside, other[r]);
      const auto walled = [&](V term) { return r == R - 1 ? max(walls[odd], term) : term; };
      V& total = totals[odd][r];
      V straight = total, bent = min(other[r], shifted);
      if constexpr (plain) {
        const V difference = walled(frames.differences(round, odd, r * L));
        total = add_square(min(min(total, other[r]), shifted), difference);
      } else {
        V term = walled(frames(round, odd, r * L));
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
#pragma GCC unroll 8
  for (int v = 0; v < 2 * R; ++v) store(last[v % 2] + v / 2 * L, totals[v % 2][v / 2]);
  return last[corner % 2][corner / 2];
}

// A band of one diagonal needs no minima.
template <class T>
T run_straight(View<const T> a, View<const T> b) {
  T total = 0;
  for (Index i = 0; i < a.rows; ++i) total = add_square(total, a(i, 0) - b(i, 0));
  return total;
}

template <class T, int R, bool record>
T choose_frames(const Diagonals<T>& problem) {
  if (!record && problem.rule.plain_scalars() && problem.below + problem.above == 0)
    return run_straight(problem.a, problem.b);
  if (problem.rule.plain_scalars()) return run<T, R, PackedFrames<T>, true, record>(problem);
  if constexpr (2 * (R - 1) * lanes<T> < most_whole_diagonals)
    if (problem.a.cols > most_packed_dims<T>)
      return run<T, R, WholeFrames<T>, false, record>(problem);
  return run<T, R, PackedFrames<T>, false, record>(problem);
}

template <class T, int R = 1>
T run_in_fewest_registers(const Diagonals<T>& problem) {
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
