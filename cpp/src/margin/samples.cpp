#include "margin/samples.hpp"

#include <algorithm>
#include <vector>

#include "linalg/tiles.hpp"
#include "margin/arrays.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::margin {
namespace {

constexpr Index band = 72;          // Rows.
constexpr Index panel = 8;          // Tiles in one dot product: they stay in cache.
constexpr double task_flops = 2e6;  // The least that is worth a task.
constexpr Index enough_tasks = 24;  // With fewer, each sum is split into chunks too.
constexpr double entry_flops = 20;  // The cost of reading an entry, in operations of a product.

// The layout of a packed matrix.
template <class T>
struct Bands {
  static constexpr Index width = tile_width<T>;
  T* data;
  Index rows, tiles;

  Bands(const Buffer<T>& buffer, Index rows, Index cols)
      : data(buffer.data()), rows(rows), tiles(ceil_div(cols, width)) {}
  Index count() const { return ceil_div(rows, band); }
  Index height(Index index) const { return std::min(band, rows - index * band); }
  T* tile(Index index, Index at) const {
    return data + (index * band * tiles + at * height(index)) * width;
  }
  Tiles<T> run(Index index, Index first, Index size) const {
    return {tile(index, first), height(index), size};
  }
};

// Into how many chunks to split a sum of `flops` that `tasks` share, and that has `parts` terms.
Index chunks_for(Index tasks, Index parts, double flops) {
  const Index most = std::min({enough_tasks / tasks, parts, Index(flops / task_flops) / tasks});
  return std::max<Index>(most, 1);
}

}  // namespace

Samples::Samples(const Data& source, double scale, bool single, const Execution& execution)
    : rows_(rows_of(source)), cols_(cols_of(source)) {
  if (!single) tiles_ = Buffer<double>();
  std::visit(
      [&]<class T, class Input>(Buffer<T>& buffer, View<const Input> from) {
        buffer = Buffer<T>(rows_ * ceil_div(cols_, tile_width<T>) * tile_width<T>);
        const Bands x(buffer, rows_, cols_);
        constexpr Index group = 8 * panel;
        const Index across = ceil_div(x.tiles, group), tasks = x.count() * across;
        const int threads = team_size(execution, tasks, entry_flops * rows_ * cols_);
        parallel_for(execution, tasks, threads, [&](Index task, int) {
          const Index index = task / across, tile = task % across * group, left = tile * x.width;
          const Index cols = std::min(group * x.width, cols_ - left);
          kernels<PackKernels<Input, T>>().pack(
              from.block(index * band, left, x.height(index), cols), T(scale), x.tile(index, tile));
        });
      },
      tiles_, source);
}

double Samples::scatter(const Matrix& centre, const Execution& execution) const {
  const auto run = [&]<class T>(const Buffer<T>& buffer) {
    const Bands x(buffer, rows_, cols_);
    const Buffer<T> packed(x.tiles * x.width);
    kernels<PackKernels<double, T>>().pack(centre.view(), T(1 / factor_), packed.data());
    std::vector<Matrix> sums(x.count(), Matrix(1, 1));
    const int threads = team_size(execution, x.count(), entry_flops * rows_ * cols_);
    parallel_for(execution, x.count(), threads, [&](Index index, int) {
      const FlushSubnormals flush;
      for (Index tile = 0; tile < x.tiles; ++tile)
        sums[index](0, 0) += kernels<RealKernels<T>>().scatter(x.tile(index, tile), x.height(index),
                                                               &packed[tile * x.width]);
    });
    return factor_ * factor_ * sum_in_order(std::move(sums))(0, 0);
  };
  return std::visit(run, tiles_);
}

Matrix Samples::combine(const Matrix& weights, const Execution& execution) const {
  const auto run = [&]<class T>(const Buffer<T>& buffer) {
    const Bands x(buffer, rows_, cols_);
    const Index rank = weights.rows(), size = rank * x.width;
    const double tile_flops = (entry_flops + 2.0 * rank) * rows_ * x.width;
    const double wanted = std::max(task_flops / tile_flops, double(x.tiles) / enough_tasks);
    const Index group = Index(std::clamp(wanted, 1.0, 2.0 * panel));
    const Index groups = ceil_div(x.tiles, group);
    const Index chunks = chunks_for(groups, x.count(), tile_flops * x.tiles);
    const int threads = team_size(execution, groups * chunks, tile_flops * x.tiles);

    Buffer<T> rounded;
    View<const T> left{nullptr, rank, rows_};
    if constexpr (std::is_same_v<T, double>) {
      left.data = weights.data();
    } else {
      std::copy_n(weights.data(), weights.size(), rounded.reserve(weights.size()));
      left.data = rounded.data();
    }
    const Buffer<T> scratch(threads * group * size);
    std::vector<Matrix> parts = zero_matrices(chunks, rank, cols_);
    parallel_for(execution, groups * chunks, threads, [&](Index task, int thread) {
      const FlushSubnormals flush;
      T* const sums = &scratch[thread * group * size];
      const Index begin = task % groups * group, end = std::min(x.tiles, begin + group);
      // Upwards, since products() goes down, and leaves the last bands in cache.
      const Index chunk = chunks - 1 - task / groups, last = x.count() * (chunk + 1) / chunks - 1;
      for (Index index = last; index >= x.count() * chunk / chunks; --index)
        for (Index tile = begin; tile < end; ++tile)
          kernels<TileKernels<T>>().multiply(left.block(0, index * band, rank, x.height(index)),
                                             x.tile(index, tile), sums + (tile - begin) * size,
                                             index < last);
      if (factor_ != 1)
        for (Index i = 0; i < (end - begin) * size; ++i) sums[i] *= T(factor_);
      const Index cols = std::min(cols_, end * x.width) - begin * x.width;
      kernels<PackKernels<double, T>>().unpack(
          sums, parts[chunk].view().block(0, begin * x.width, rank, cols));
    });
    return sum_in_order(std::move(parts));
  };
  return std::visit(run, tiles_);
}

Matrix Samples::project(const Matrix& basis, const Execution& execution) const {
  const bool single = std::holds_alternative<Buffer<float>>(tiles_);
  return products(Samples(basis.view(), factor_, single, execution), execution);
}

Matrix Samples::products(const Samples& other, const Execution& execution) const {
  const auto run = [&]<class T>(const Buffer<T>& buffer) {
    const Bands x(buffer, rows_, cols_), y(std::get<Buffer<T>>(other.tiles_), other.rows_, cols_);
    const bool lower = &other == this;
    const double flops = (entry_flops + 2.0 * y.rows) * rows_ * cols_;
    const Index pairs = x.count() * y.count(), panels = ceil_div(x.tiles, panel);
    const Index chunks = chunks_for(pairs, panels, flops);
    std::vector<Matrix> parts = zero_matrices(chunks, y.rows, rows_);
    const int threads = team_size(execution, pairs * chunks, flops);
    parallel_for(execution, pairs * chunks, threads, [&](Index task, int) {
      const Index chunk = task % chunks, i = task / chunks % y.count(),
                  j = task / chunks / y.count();
      if (lower && j > i) return;
      const FlushSubnormals flush;
      const auto out = parts[chunk].view().block(i * band, j * band, y.height(i), x.height(j));
      for (Index at = panels * chunk / chunks; at < panels * (chunk + 1) / chunks; ++at) {
        const Index first = at * panel, size = std::min(panel, x.tiles - first);
        const T* const next = x.tile(j, first + size);
        const Index ahead = std::min(panel * band * x.width, x.data + buffer.size() - next);
        kernels<TileKernels<T>>().dot(y.run(i, first, size), x.run(j, first, size), out,
                                      lower && i == j, {next, ahead * Index(sizeof(T))});
      }
    });
    return sum_in_order(std::move(parts));
  };
  return std::visit(run, tiles_);
}

}  // namespace pynmf::margin
