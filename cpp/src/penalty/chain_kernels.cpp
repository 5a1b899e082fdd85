#include "penalty/chain_kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<double>;
constexpr Index width = lanes<double>;

// Calls body(t) for vectors that cover the frames with two neighbours. The last may overlap.
template <class Body>
PYNMF_INLINE void for_each_inner(Index size, const Body& body) {
  for (Index t = 1; t < size - 1; t += width) body(min(t, size - 1 - width));
}

// GCC would keep a vector of one lane in memory.
template <int N>
using Group = std::conditional_t<N == 1, double, Vec<double, N>>;

template <int N>
PYNMF_INLINE Group<N> read(const double* from) {
  Group<N> values;
  __builtin_memcpy(&values, from, sizeof values);
  return values;
}

// Calls visit(column, sums) on row t of Lw, for Count vectors of N adjacent columns at a time. The
// last group overlaps the one before.
template <int N, int Count, class Visit>
PYNMF_INLINE void visit_row(const Stencil& matrix, View<const double> w, Index t,
                            const Visit& visit) {
  for (Index done = 0; done < w.cols; done += N * Count) {
    const Index column = min(done, w.cols - N * Count);
    Group<N> sums[Count] = {};
    const auto add = [&](double entry, Index row) {
      PYNMF_UNROLL for (int v = 0; v < Count; ++v) sums[v] +=
          entry * read<N>(&w(row, column) + v * N);
    };
    add(matrix.diagonal[t], t);
    if (matrix.starts) {
      for (Index at = matrix.starts[t]; at < matrix.starts[t + 1]; ++at)
        add(-matrix.weights[at], matrix.neighbors[at]);
    } else if (matrix.bands.rows == 1 && t > 0 && t + 1 < w.rows) {
      add(matrix.bands.data[t - 1], t - 1), add(matrix.bands.data[t], t + 1);
    } else {
      for (Index b = 1; b <= matrix.bands.rows; ++b) {
        if (t >= b) add(matrix.bands(b - 1, t - b), t - b);
        if (t + b < w.rows) add(matrix.bands(b - 1, t), t + b);
      }
    }
    PYNMF_UNROLL for (int v = 0; v < Count; ++v) visit(column + v * N, sums[v]);
  }
}

template <int N, int Count = 1>
void product(Stencil matrix, View<const double> w, View<double> out) {
  const auto run = [&](View<const double> from) __attribute__((always_inline)) {
    for (Index t = 0; t < from.rows; ++t)
      visit_row<N, Count>(matrix, from, t, [&](Index column, Group<N> sum) {
        __builtin_memcpy(&out(t, column), &sum, sizeof sum);
      });
  };
  // A row of one group needs no loop over the columns, which would cost more than its sums.
  w.cols == N* Count ? run(w.block(0, 0, w.rows, N * Count)) : run(w);
}

void product(Stencil matrix, View<const double> w, View<double> out) {
  const Index adjacent = w.col_stride == 1 && out.col_stride == 1 ? w.cols : 1;
  if (adjacent >= 6 * width) return product<width, 4>(matrix, w, out);
  if (adjacent >= width) return product<width>(matrix, w, out);
  if (adjacent >= 4) return product<2, 2>(matrix, w, out);
  if (adjacent == 3) return product<1, 3>(matrix, w, out);
  adjacent == 2 ? product<2>(matrix, w, out) : product<1>(matrix, w, out);
}

template <int Count>
void sweep(Stencil matrix, double weight, View<const double> target, View<double> w) {
  for (Index step = 0; step < 2 * w.rows - 1; ++step) {
    const Index t = min(step, 2 * w.rows - 2 - step);
    const double gain = 1 / (1 + weight * matrix.diagonal[t]);
    visit_row<width, Count>(matrix, w, t, [&](Index column, V sum) {
      const V now = load(&w(t, column));
      store(&w(t, column), max(now + gain * (load(&target(t, column)) - now - weight * sum), V{}));
    });
  }
}

void sweep(Stencil matrix, double weight, View<const double> target, View<double> w) {
  if (w.cols >= 7 * width || w.cols == 4 * width) return sweep<4>(matrix, weight, target, w);
  w.cols >= 2 * width ? sweep<2>(matrix, weight, target, w) : sweep<1>(matrix, weight, target, w);
}

bool relax(Chain chain, const double* target, double* w, double* work) {
  const Index n = chain.size;
  const double *const band = chain.band, weight = chain.weight;
  if (n < width + 2) return false;

  // Each step multiplies the largest error by at most `rate`.
  double* const reciprocal = work + n;
  V rates{};
  for (Index t = 0; t < n; ++t)
    reciprocal[t] = 1 / (chain.curvature[t] + weight * chain.diagonal[t] + 1e-300);
  for_each_inner(n, [&](Index t) {
    rates = max(rates, -(load(band + t - 1) + load(band + t)) * load(reciprocal + t));
  });
  double rate = max(-band[0] * reciprocal[0], -band[n - 2] * reciprocal[n - 1]);
  for (int lane = 0; lane < width; ++lane) rate = max(rate, rates[lane]);
  rate *= weight;
  if (!(rate < 0.05 * width) || rate == 0) return false;

  const auto step = [=](const double* from, double* to) {
    to[0] = max(0.0, (target[0] - weight * band[0] * from[1]) * reciprocal[0]);
    to[n - 1] = max(0.0, (target[n - 1] - weight * band[n - 2] * from[n - 2]) * reciprocal[n - 1]);
    for_each_inner(n, [=](Index t) {
      const V neighbors =
          load(band + t - 1) * load(from + t - 1) + load(band + t) * load(from + t + 1);
      store(to + t, max((load(target + t) - weight * neighbors) * load(reciprocal + t), V{}));
    });
  };
  for (double error = 1; error > 1e-12; error *= rate * rate) step(w, work), step(work, w);
  return true;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const ChainKernels& ChainKernels::compiled() {
  static constexpr ChainKernels table{PYNMF_ISA::product, PYNMF_ISA::sweep, PYNMF_ISA::relax};
  return table;
}

template const ChainKernels& ChainKernels::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
