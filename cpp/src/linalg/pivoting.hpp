// Exact nonnegative least squares, with one problem in each lane. For kernel sources only.
//
// Block principal pivoting (Kim and Park 2011) exchanges every infeasible variable at once. It is
// quick, but can cycle. A lane that stops improving goes on with active-set steps, which descend.
#pragma once

#include "linalg/tiles.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {

namespace pivoting {

using V = Vec<double>;
using Mask = decltype(V{} < V{});
constexpr int width = lanes<double>;

PYNMF_INLINE double in_lane(double value, int) { return value; }
PYNMF_INLINE double in_lane(V values, int lane) { return values[lane]; }

template <class A>
PYNMF_INLINE V inner(const A* a, const V* b, Index size) {
  V even{}, odd{};
  Index i = 0;
  for (; i + 1 < size; i += 2) even += a[i] * b[i], odd += a[i + 1] * b[i + 1];
  return i < size ? even + odd + a[i] * b[i] : even + odd;
}

// Minimises x'Gx - 2b'x over x >= 0. G has a unit diagonal, and may be singular. Its entries are
// doubles if the lanes share it, and vectors if not. Set b and a nonnegative guess x, then solve().
template <class Entry>
struct Problems {
  // `work` holds nnls_work_size(rank) doubles, and is cache-line aligned.
  Problems(View<const Entry> gram, double* work) : gram(gram), rank(gram.rows) {
    const auto part = [&](int n) { return reinterpret_cast<V*>(work) + n * rank; };
    b = part(0), x = part(1), z = part(2), slope = part(3), row = part(4), inverse = part(5);
    free = reinterpret_cast<Mask*>(part(6)), order = reinterpret_cast<Mask*>(part(7));
    lower = part(8);
  }

  View<const Entry> gram;
  Index rank;
  V *b, *x, *z, *slope, *row, *inverse;
  Mask *free, *order;
  V* lower;                              // The rows of L, one after another.
  const Execution* execution = nullptr;  // If set, it is polled while a large system is solved.

  // Lists each lane's free variables in `order`, padded with -1. Returns the longest list's size.
  Index list_free() {
    Index size = 0;
    for (Index k = 0; k < rank; ++k) order[k] = Mask{} - 1;
    for (int lane = 0; lane < width; ++lane) {
      Index count = 0;
      for (Index k = 0; k < rank; ++k) {
        order[count][lane] = k | ~free[k][lane];
        count -= free[k][lane];
      }
      size = max(size, count);
    }
    return size;
  }

  // Row i of L. Until it is finished, it holds that of LD.
  PYNMF_INLINE V* line(Index i) const { return lower + i * (i - 1) / 2; }

  // Row i of each lane's system, and its right-hand side.
  template <bool masked>
  PYNMF_INLINE void take_row(Index i, V& side) {
    V* const own = line(i);
    if (masked) {
      side = b[i];
      for (Index j = 0; j < i; ++j) own[j] = free[i] ? gram(i, j) - V{} : V{};
      return;
    }
    for (int lane = 0; lane < width; ++lane) {
      const Index k = order[i][lane];
      side[lane] = b[max<Index>(k, 0)][lane];
      for (Index j = 0; j < i; ++j)
        own[j][lane] = k < 0 ? 0 : in_lane(gram(k, order[j][lane]), lane);
    }
  }

  // Eliminates the columns before `first` from four rows, which share each reading of L.
  PYNMF_INLINE void eliminate(Index first, Index size) {
    V* own[4];  // Past the last row, it is taken again.
    for (int r = 0; r < 4; ++r) own[r] = line(min(first + r, size - 1));
    constexpr int columns = vector_registers / 8;  // It divides `first`.
    for (Index j = 0; j < first; j += columns) {
      V rests[columns][4];
      PYNMF_UNROLL for (int c = 0; c < columns; ++c) {
        PYNMF_UNROLL for (int r = 0; r < 4; ++r) rests[c][r] = own[r][j + c];
      }
      for (Index p = 0; p < j; ++p) {
        V factors[columns];
        PYNMF_UNROLL for (int c = 0; c < columns; ++c) factors[c] = line(j + c)[p];
        PYNMF_UNROLL for (int r = 0; r < 4; ++r) {
          const V value = in_register(own[r][p]);
          PYNMF_UNROLL for (int c = 0; c < columns; ++c) rests[c][r] -= value * factors[c];
        }
      }
      PYNMF_UNROLL for (int c = 0; c < columns; ++c) {
        PYNMF_UNROLL for (int r = 0; r < 4; ++r) {
          PYNMF_UNROLL for (int p = 0; p < c; ++p) rests[c][r] -= rests[p][r] * line(j + c)[j + p];
          own[r][j + c] = rests[c][r];
        }
      }
    }
  }

  // z = the unconstrained minimiser over the free variables, by G = LDL'. A variable that depends
  // on earlier ones gets zero. A small system is masked, and a large one cut down to its free part.
  template <bool masked>
  PYNMF_INLINE void solve_free() {
    const Index size = masked ? rank : list_free();
    V* const y = masked ? z : slope;
    for (Index i = 0; i < size; ++i) {
      if (i % 4 == 0) {
        if (!masked && i % 32 == 0 && rank > 100 && execution) poll_from_kernel(*execution);
        for (Index r = i; r < min(i + 4, size); ++r) take_row<masked>(r, y[r]);
        eliminate(i, size);
      }
      const Mask used = masked ? free[i] : order[i] >= 0;
      V* const own = line(i);
      for (Index j = i - i % 4; j < i; ++j) own[j] -= inner(own, line(j), j);
      for (Index j = 0; j < i; ++j) row[j] = own[j], own[j] *= inverse[j];
      const V pivot = 1 - inner(row, own, i);
      inverse[i] = ((pivot > 1e-13) & used) ? 1 / max(pivot, splat(1e-13)) : V{};
      y[i] -= inner(own, y, i);
    }
    for (Index i = 0; i < size; ++i) y[i] *= inverse[i];
    for (Index i = size; i-- > 0;)
      for (Index j = 0; j < i; ++j) y[j] -= line(i)[j] * y[i];
    if (masked) return;
    for (Index k = 0; k < rank; ++k) z[k] = V{};
    for (Index i = 0; i < size; ++i)
      for (int lane = 0; lane < width; ++lane)
        if (order[i][lane] >= 0) z[order[i][lane]][lane] = y[i][lane];
  }

  // slope = Gz - b.
  void find_slope() {
    if (rank <= 24) {
      for (Index k = 0; k < rank; ++k) slope[k] = inner(&gram(k, 0), z, rank) - b[k];
      return;
    }
    for (Index k = 0; k < rank; ++k) slope[k] = -b[k];
    for (Index j = 0; j < rank; ++j) {
      const V value = z[j];
      if (!any(free[j])) continue;
      for (Index k = 0; k < rank; ++k) slope[k] += gram(j, k) * value;
    }
  }

  void solve() {
    V tolerance{}, fewest = splat(rank + 1.0), patience = splat(3.0);
    for (Index k = 0; k < rank; ++k) {
      tolerance = max(tolerance, 1e-13 * max(b[k], -b[k]));
      free[k] = x[k] > 0;
    }
    for (Index round = 0; round < 50 + 10 * rank; ++round) {
      rank <= 24 ? solve_free<true>() : solve_free<false>();
      find_slope();
      V faults{};
      for (Index k = 0; k < rank; ++k)
        faults += ((z[k] < 0) | (~free[k] & (slope[k] < -tolerance))) ? splat(1.0) : V{};
      if (!any(faults > 0)) {
        for (Index k = 0; k < rank; ++k) x[k] = max(z[k], V{});
        return;
      }
      const Mask bold = patience > 0;
      V step = splat(2.0);  // x + step (z - x) reaches the first bound.
      for (Index k = 0, count = any(~bold) ? rank : 0; k < count; ++k) {
        row[k] = z[k] < 0 ? x[k] / (x[k] - z[k]) : splat(3.0);
        step = min(step, row[k]);
      }
      const Mask arrive = bold | (step > 1);
      for (Index k = 0; k < rank; ++k) {
        const Mask leave = bold ? z[k] < 0 : row[k] <= step;
        x[k] = leave ? V{} : max(arrive ? z[k] : x[k] + step * (z[k] - x[k]), V{});
        free[k] = free[k] ? ~leave : arrive & (slope[k] < -tolerance);
      }
      patience = (bold & (faults < fewest)) ? splat(3.0) : patience - 1;
      fewest = min(fewest, faults);
    }
  }
};

}  // namespace pivoting
}  // namespace pynmf::PYNMF_ISA
