#include "linalg/dense.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "linalg/sums.hpp"
#include "pynmf/linalg.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// Calls body(first, count, scratch, thread) for each run of `width` columns, with `scratch_size`
// numbers.
template <class T, class Body>
void for_each_strip(Index cols, Index width, Index scratch_size, double flops,
                    const Execution& execution, const Body& body) {
  const Index runs = ceil_div(cols, width);
  const int threads = team_size(execution, runs, flops);
  const Index group = Index(std::clamp(2e5 * runs / (flops + 1), 1.0, 256.0));
  const Buffer<T> scratch(threads * scratch_size);
  parallel_for(execution, ceil_div(runs, group), threads, [&](Index task, int thread) {
    for (Index run = task * group; run < std::min(runs, (task + 1) * group); ++run)
      body(run * width, std::min(width, cols - run * width), &scratch[thread * scratch_size],
           thread);
  });
}

template <class T>
void scale_tile_rows(T* tile, const std::vector<double>& scales) {
  for (const double scale : scales)
    for (Index j = 0; j < tile_width<T>; ++j) *tile++ *= T(scale);
}

}  // namespace

template <class T>
void multiply(View<const T> a, View<const T> b, View<T> out, const Execution& execution) {
  Tiled<T>(b).combine(a, out, execution);
}

template void multiply(View<const float>, View<const float>, View<float>, const Execution&);
template void multiply(View<const double>, View<const double>, View<double>, const Execution&);

Matrix multiply(View<const double> a, View<const double> b, const Execution& execution) {
  Matrix out = Matrix::uninitialized(a.rows, b.cols);
  multiply(a, b, out.view(), execution);
  return out;
}

template <class T>
void add_gram_rows(Tiles<T> tiles, Index first, Index count, Matrix& gram) {
  const auto dot = kernels<TileKernels<T>>().dot;
  const Tiles<T> own = tiles.band(first, count);
  if (first > 0)
    dot(own, tiles.band(0, first), gram.view().block(first, 0, count, first), false, {});
  dot(own, own, gram.view().block(first, first, count, count), true, {});
}

template void add_gram_rows(Tiles<float>, Index, Index, Matrix&);
template void add_gram_rows(Tiles<double>, Index, Index, Matrix&);

template <class Input>
Matrix gram_of_rows(View<const Input> a, const Execution& execution) {
  constexpr Index width = 8 * tile_width<double>;
  const Index n = a.rows, panels = ceil_div(a.cols, width);
  // Chunks are fixed by the shape and added in order, so the thread count changes no bit. Threads
  // that are left over share the rows of a chunk's sum.
  const Index chunks = std::clamp<Index>(std::min(panels / 4, (1 << 22) / (n * n + 1)), 1, 16);
  std::vector<Matrix> sums(chunks, Matrix(n, n));
  const int threads = team_size(execution, chunks * ceil_div(n, 24), 2.0 * n * (n + 8) * a.cols);
  const Index height = threads > chunks ? 24 : std::max<Index>(n, 1), bands = ceil_div(n, height);
  const Buffer<double> scratch(threads * n * width);
  parallel_for(execution, chunks * bands, threads, [&](Index task, int thread) {
    const Index chunk = task % chunks, first = (bands - 1 - task / chunks) * height;
    const Index last = std::min(n, first + height);
    double* const packed = &scratch[thread * n * width];
    for (Index panel = panels * chunk / chunks; panel < panels * (chunk + 1) / chunks; ++panel) {
      if (thread == 0) execution.poll();
      const Index cols = std::min(width, a.cols - panel * width);
      kernels<PackKernels<Input, double>>().pack(a.block(0, panel * width, last, cols), 1, packed);
      add_gram_rows<double>({packed, last, ceil_div(cols, tile_width<double>)}, first, last - first,
                            sums[chunk]);
    }
  });
  Matrix gram = std::move(sums[0]);
  for (Index i = 0; i < n; ++i) {
    for (Index chunk = 1; chunk < chunks; ++chunk)
      for (Index j = 0; j <= i; ++j) gram(i, j) += sums[chunk](i, j);
    for (Index j = 0; j < i; ++j) gram(j, i) = gram(i, j);
  }
  return gram;
}

template Matrix gram_of_rows(View<const std::uint8_t>, const Execution&);
template Matrix gram_of_rows(View<const float>, const Execution&);
template Matrix gram_of_rows(View<const double>, const Execution&);

SweepPlan plan_sweep(const Matrix& gram, Index frozen) {
  const Index rank = gram.rows();
  SweepPlan plan{Matrix(rank, rank), std::vector<double>(rank)};
  double largest = 0;
  for (Index k = 0; k < rank; ++k) largest = std::max(largest, gram(k, k));
  for (Index k = 0; k < rank; ++k) {
    const bool moves = k >= frozen && gram(k, k) > 1e-30 * largest;
    plan.reciprocals[k] = moves ? 1 / gram(k, k) : 0;
    for (Index j = 0; j < rank; ++j) plan.mix(k, j) = -gram(k, j) * plan.reciprocals[k];
    plan.mix(k, k) = moves ? 0 : 1;
  }
  return plan;
}

template <class T>
void descend(const Matrix& gram, View<const double> targets, View<double> x, int sweeps,
             Index frozen, const Execution& execution) {
  const Index rank = gram.rows(), size = rank * tile_width<T>;
  const SweepPlan plan = plan_sweep(gram, frozen);
  Buffer<T> room;
  const View<const T> mix = rounded(plan.mix.view(), room);
  const auto& copy = kernels<PackKernels<double, T>>();
  for_each_strip<T>(x.cols, tile_width<T>, 2 * size, 4.0 * sweeps * gram.size() * x.cols, execution,
                    [&](Index first, Index count, T* target, int) {
                      const FlushSubnormals flush;
                      T* const tile = target + size;
                      copy.pack(targets.block(0, first, rank, count), 1, target);
                      scale_tile_rows(target, plan.reciprocals);
                      copy.pack(x.block(0, first, rank, count), 1, tile);
                      kernels<TileKernels<T>>().sweep(mix, target, tile, sweeps, 0);
                      copy.unpack(tile, x.block(0, first, rank, count));
                    });
}

template void descend<float>(const Matrix&, View<const double>, View<double>, int, Index,
                             const Execution&);
template void descend<double>(const Matrix&, View<const double>, View<double>, int, Index,
                              const Execution&);

void poll_from_kernel(const Execution& execution) { execution.poll(); }

Nnls::Nnls(const Matrix& gram) : gram_(gram), scales_(gram.rows()) {
  for (Index k = 0; k < gram.rows(); ++k)
    scales_[k] = gram(k, k) > 0 ? 1 / std::sqrt(gram(k, k)) : 0;
  for (Index k = 0; k < gram.rows(); ++k)
    for (Index j = 0; j < gram.rows(); ++j)
      gram_(k, j) = k == j ? 1 : gram(k, j) * scales_[k] * scales_[j];
  mix_ = plan_sweep(gram_).mix;
}

template <class T>
void Nnls::solve(View<const double> targets, View<T> x, const Execution& execution) const {
  constexpr int guessing_sweeps = 8;  // They find most of the zeros, at a fraction of a solve.
  const Index rank = gram_.rows(), size = rank * tile_width<double>;
  const double flops = (200.0 + rank) * gram_.size() * x.cols;
  // At a high rank, a few whole tiles would be too long to share out evenly.
  const int threads = team_size(execution, x.cols, flops);
  const Index width = rank > 100 && x.cols < 64 * (threads - 1) ? 8 : tile_width<double>;

  // A run can take seconds, so the other threads drop theirs when the caller is cancelled.
  std::atomic<bool> stopped = false;
  const Execution worker{1, [&] { return stopped.load(); }};
  const Execution caller{execution.threads, [&] {
                           try {
                             return execution.poll(), false;
                           } catch (...) {
                             stopped = true;
                             throw;
                           }
                         }};
  const auto run = [&](Index first, Index count, double* target, int thread) {
    double* const tile = target + size;
    kernels<PackKernels<double, double>>().pack(targets.block(0, first, rank, count), 1, target);
    scale_tile_rows(target, scales_);
    std::fill_n(tile, size, 0);
    kernels<TileKernels<double>>().sweep(mix_.view(), target, tile, guessing_sweeps, 0);
    try {
      kernels<NnlsKernels>().solve(gram_.view(), target, tile, count, tile + size,
                                   thread ? worker : caller);
    } catch (const Cancelled&) {
      if (thread == 0) throw;
    }
    scale_tile_rows(tile, scales_);
    kernels<PackKernels<T, double>>().unpack(tile, x.block(0, first, rank, count));
  };
  for_each_strip<double>(x.cols, width, 2 * size + nnls_work_size(rank), flops, caller, run);
}

template void Nnls::solve(View<const double>, View<float>, const Execution&) const;
template void Nnls::solve(View<const double>, View<double>, const Execution&) const;

double inner(const double* a, const double* b, Index size) {
  return sum_of(size, [=](Index i) { return a[i] * b[i]; });
}

Matrix minus(Matrix a, const Matrix& b) {
  for (Index i = 0; i < a.size(); ++i) a.data()[i] -= b.data()[i];
  return a;
}

Matrix gram_of_rows(const Data& a, const Execution& execution) {
  return std::visit([&](auto rows) { return gram_of_rows(rows, execution); }, a);
}

template <class T>
void product(View<const T> a, const Data& b, View<T> out, const Execution& execution) {
  std::visit([&](auto right) { Tiled<T>(right).combine(a, out, execution); }, b);
}

template void product(View<const float>, const Data&, View<float>, const Execution&);
template void product(View<const double>, const Data&, View<double>, const Execution&);

}  // namespace pynmf
