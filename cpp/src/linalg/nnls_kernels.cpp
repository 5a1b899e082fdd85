// Exact nonnegative least squares, with one problem in each lane.
//
// Block principal pivoting (Kim and Park 2011) exchanges every infeasible variable at once. It is
// quick, but can cycle. A lane that stops improving goes on with active-set steps, which descend.
#include "linalg/tiles.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<double>;
using Mask = decltype(V{} < V{});
constexpr int width = lanes<double>;
constexpr Index stride = tile_width<double>;

PYNMF_INLINE bool any(Mask mask) {
  std::int64_t all = 0;
  PYNMF_UNROLL for (int lane = 0; lane < width; ++lane) all |= mask[lane];
  return all;
}

template <class A>
PYNMF_INLINE V inner(const A* a, const V* b, Index size) {
  V even{}, odd{};
  Index i = 0;
  for (; i + 1 < size; i += 2) even += a[i] * b[i], odd += a[i + 1] * b[i + 1];
  return i < size ? even + odd + a[i] * b[i] : even + odd;
}

struct Problems {
  View<const double> gram;
  Index rank;
  V *b, *x, *z, *slope, *row, *inverse;
  Mask *free, *order;
  V* lower;  // The rows of L, one after another.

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

  // Row i of each lane's cut-down system, and its right-hand side.
  void gather_row(Index i, V& side) {
    for (int lane = 0; lane < width; ++lane) {
      const Index k = order[i][lane];
      side[lane] = b[max<Index>(k, 0)][lane];
      for (Index j = 0; j < i; ++j) row[j][lane] = k < 0 ? 0 : gram(k, order[j][lane]);
    }
  }

  // z = the unconstrained minimiser over the free variables, by G = LDL'. A variable that depends
  // on earlier ones gets zero. A small system is masked, and a large one cut down to its free part.
  template <bool masked>
  PYNMF_INLINE void solve_free() {
    const Index size = masked ? rank : list_free();
    V* const y = masked ? z : slope;
    for (Index i = 0; i < size; ++i) {
      const Mask used = masked ? free[i] : order[i] >= 0;
      if (masked) {
        y[i] = b[i];
        for (Index j = 0; j < i; ++j) row[j] = used ? splat(gram(i, j)) : V{};
      } else {
        gather_row(i, y[i]);
      }
      V* const own = lower + i * (i - 1) / 2;
      for (Index j = 0; j < i; ++j) {
        row[j] -= inner(row, lower + j * (j - 1) / 2, j);
        own[j] = row[j] * inverse[j];
      }
      const V pivot = 1 - inner(row, own, i);
      inverse[i] = ((pivot > 1e-13) & used) ? 1 / max(pivot, splat(1e-13)) : V{};
      y[i] -= inner(own, y, i);
    }
    for (Index i = 0; i < size; ++i) y[i] *= inverse[i];
    for (Index i = size; i-- > 0;)
      for (Index j = 0; j < i; ++j) y[j] -= lower[i * (i - 1) / 2 + j] * y[i];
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

void solve(View<const double> gram, const double* b, double* x, Index columns, double* work) {
  const Index rank = gram.rows;
  const auto part = [&](int n) { return reinterpret_cast<V*>(work) + n * rank; };
  Problems problems{gram,
                    rank,
                    part(0),
                    part(1),
                    part(2),
                    part(3),
                    part(4),
                    part(5),
                    reinterpret_cast<Mask*>(part(6)),
                    reinterpret_cast<Mask*>(part(7)),
                    part(8)};
  for (Index column = 0; column < columns; column += width) {
    for (Index k = 0; k < rank; ++k) {
      problems.b[k] = load(b + k * stride + column);
      problems.x[k] = load(x + k * stride + column);
    }
    problems.solve();
    for (Index k = 0; k < rank; ++k) store(x + k * stride + column, problems.x[k]);
  }
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const NnlsKernels& NnlsKernels::compiled() {
  static constexpr NnlsKernels table{PYNMF_ISA::solve};
  return table;
}

template const NnlsKernels& NnlsKernels::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
