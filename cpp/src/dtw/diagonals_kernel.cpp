#include "dtw/diagonals.hpp"
#include "dtw/vectors.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

// Copies a series, forwards or backwards, between margins. Returns where the copy begins.
template <int direction, class T>
PYNMF_INLINE T* pad(View<const T> series, T margin, T* __restrict to) {
  T* copy = to + diagonal_margin;
  for (int i = 0; i < diagonal_margin; i += lanes<T>) {
    store(to + i, splat(margin));
    store(copy + series.rows + i, splat(margin));
  }
  T* first = direction > 0 ? copy : copy + series.rows - 1;
  for (Index i = 0; i < series.rows; ++i) first[direction * i] = series(i, 0);
  return copy;
}

template <class T, int R, bool record>
T run(const Diagonals<T>& problem) {
  using V = Vec<T>;
  constexpr int L = lanes<T>;
  const Index n = problem.a.rows, m = problem.b.rows, below = problem.below;
  // With these margins every cell outside the matrix costs infinity.
  const T* a = pad<-1>(problem.a, infinity<T>, problem.memory) + n - 1;
  const T* b = pad<1>(problem.b, -infinity<T>, problem.memory + n + 2 * diagonal_margin) - below;

  const V ones = hidden_ones<T>(), outside = splat(infinity<T>);
  V lane_diagonals, totals[2][R], walls[2];  // A wall makes the diagonals past the band infinite.
  for (int lane = 0; lane < L; ++lane) lane_diagonals[lane] = T(2 * lane);
#pragma GCC unroll 8
  for (int v = 0; v < 2 * R; ++v) {
    const V diagonals = lane_diagonals + T(v % 2 + v / 2 * 2 * L);
    totals[v % 2][v / 2] = diagonals == T(below) ? V{} : outside;
    walls[v % 2] = diagonals > T(below + problem.above) ? outside : -outside;
  }

  const Index corner = m - n + below;  // The diagonal of the last cell.
  std::uint16_t* words = problem.moves;
  for (Index round = below / 2; round < n + corner / 2; ++round) {
    Vec<MoveWord<T>> moves = {};
#pragma GCC unroll 8
    for (int v = 0; v < 2 * R; ++v) {
      const int odd = v / R, r = v % R;
      const V* other = totals[!odd];
      const V shifted = odd ? window_of<1>(other[r], r + 1 < R ? other[r + 1] : outside)
                            : window_of<L - 1>(r ? other[r - 1] : outside, other[r]);
      V difference = load(a - round + r * L) - ones * load(b + round + odd + r * L);
      if (r == R - 1) difference = max(difference, walls[odd]);
      V& total = totals[odd][r];
      if constexpr (record)
        record_move(moves, 4 * r + 2 * odd, total, min(other[r], shifted), odd ? shifted : other[r],
                    odd ? other[r] : shifted);
      total = min(min(total, other[r]), shifted) + difference * difference;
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

template <class T, int R = 1>
T run_in_fewest_registers(const Diagonals<T>& problem) {
  if constexpr (R < diagonal_registers)
    if (problem.below + problem.above >= 2 * R * lanes<T>)
      return run_in_fewest_registers<T, R + 1>(problem);
  return problem.moves ? run<T, R, true>(problem) : run<T, R, false>(problem);
}

// With one pair in each lane, each diagonal is a vector. Rows are short, so the processor overlaps them.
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
      totals[d] = beside = min(min(straight, up), beside) + difference * difference;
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
                                        PYNMF_ISA::warp::run_in_fewest_registers<T>, PYNMF_ISA::warp::run_pairs<T>};
  return table;
}

template const DiagonalKernel<float>& DiagonalKernel<float>::compiled<PYNMF_ISA::this_isa>();
template const DiagonalKernel<double>& DiagonalKernel<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
