#include "linalg/tiled.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "linalg/elementwise.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// A block of a band's rows and a panel's tiles stays in the L2 cache, beside the small factor's.
constexpr Index band = 64, panel = 8;

template <class T, class Factor>
Buffer<T> packed(View<const Factor> basis, const Execution& execution) {
  constexpr Index width = panel * tile_width<T>;
  const Index panels = ceil_div(basis.cols, width);
  Buffer<T> tiles(basis.rows * panels * width);
  const int threads = team_size(execution, panels, 16.0 * basis.rows * basis.cols);
  parallel_for(execution, panels, threads, [&](Index index, int) {
    const Index first = index * width;
    kernels<PackKernels<Factor, T>>().pack(
        basis.block(0, first, basis.rows, std::min(width, basis.cols - first)), 1,
        &tiles[first * basis.rows]);
  });
  return tiles;
}

}  // namespace

template <class T>
void Tiled<T>::keep(const Execution& execution) {
  const Index row_size = tile_count() * tile_width<T>, bands = ceil_div(rows_, band);
  Buffer<T> tiles(rows_ * row_size);
  const int threads = team_size(execution, bands, 16.0 * tiles.size());
  parallel_for(execution, bands, threads, [&](Index index, int) {
    const Index row = index * band;
    pack_(row, 0, std::min(band, rows_ - row), cols_, &tiles[row * row_size]);
  });
  kept_ = std::move(tiles);
}

template <class T>
Tiles<T> Tiled<T>::fetch(const Block& block, T* room) const {
  constexpr Index width = tile_width<T>;
  if (kept_.size() == 0) {
    const Index col = block.first * width;
    pack_(block.row, col, block.height, std::min(block.count * width, cols_ - col), room);
    return {room, block.height, block.count};
  }
  const Index top = block.row / band * band, height = std::min(band, rows_ - top);
  return Tiles<T>{&kept_[(top * tile_count() + block.first * height) * width], height, block.count}
      .band(block.row - top, block.height);
}

// The next block in reading order, where that is one run of memory.
template <class T>
Prefetch Tiled<T>::after(const Block& block) const {
  const Index below = block.row + block.height;
  if (kept_.size() && block.height == std::min(band, rows_ - block.row / band * band)) {
    const Index size = block.height * block.count * tile_width<T>;
    const T* const end = fetch(block, nullptr).data + size;
    return {end, std::min(size, kept_.data() + kept_.size() - end) * Index(sizeof(T))};
  }
  if (kept_.size() || !adjacent_rows_.data || block.count < tile_count()) return {};
  return {static_cast<const char*>(adjacent_rows_.data) + below * adjacent_rows_.bytes,
          std::min(block.height, rows_ - below) * adjacent_rows_.bytes};
}

template <class T>
template <class Factor, class Out>
void Tiled<T>::combine(View<const Factor> given, View<Out> out, const Execution& execution) const {
  require_that(given.cols == rows_ && out.rows == given.rows && out.cols == cols_,
               "the coefficients do not fit X");
  if (out.rows == 0 || out.cols == 0) return;
  Buffer<T> copy;
  const View<const T> left = rounded(given, copy);
  constexpr Index width = tile_width<T>;
  // A task makes `height` rows of `count` tiles: as many as stay in cache and leave work for all.
  const Index height = ceil_div(out.rows, ceil_div(out.rows, 96)), tiles = tile_count();
  const Index down = ceil_div(out.rows, height);
  const int threads = team_size(execution, down * tiles, (2.0 * out.rows + 8) * rows_ * cols_);
  const Index count = std::clamp<Index>(threads > 1 ? down * tiles / (2 * threads) : tiles, 1,
                                        std::min(panel, tiles));
  const Index across = ceil_div(tiles, count);
  const Index room = count * (height + std::min(band, rows_)) * width;
  const Buffer<T> scratch(threads * room);
  parallel_for(execution, down * across, threads, [&](Index task, int thread) {
    const Index top = task / across * height, first = task % across * count;
    const View<Out> part = out.block(top, first * width, std::min(height, out.rows - top),
                                     std::min(count * width, cols_ - first * width));
    T* const sums = &scratch[thread * room];
    for (Index row = 0; row == 0 || row < rows_; row += band) {
      if (thread == 0 && row % 4096 == band) execution.poll();
      const Tiles<T> x =
          fetch({row, std::min(band, rows_ - row), first, std::min(count, tiles - first)},
                sums + count * height * width);
      const FlushSubnormals flush;
      for (Index tile = 0; tile < x.count; ++tile)
        kernels<TileKernels<T>>().multiply(left.block(top, row, part.rows, x.rows), x.tile(tile),
                                           sums + tile * part.rows * width, row > 0);
    }
    kernels<PackKernels<Out, T>>().unpack(sums, part);
  });
}

template <class T>
template <class Factor>
Matrix Tiled<T>::project(View<const Factor> basis, const Execution& execution) const {
  require_that(basis.cols == cols_, "the basis must have as many columns as X");
  constexpr Index width = tile_width<T>;
  const Index rank = basis.rows, tiles = tile_count();
  const int threads = team_size(execution, ceil_div(rows_, 8), (2.0 * rank + 16) * rows_ * cols_);
  Index height = band;
  while (height > 8 && threads > 1 && rows_ < 3 * threads * height / 2) height /= 2;
  const bool once = rows_ > height;  // One band needs only a panel of the basis at a time.
  const Buffer<T> parts = once ? packed<T>(basis, execution) : Buffer<T>(rank * panel * width);
  const Index room = height * panel * width;
  const Buffer<T> scratch(threads * room);
  Matrix cross = zeros(rank, rows_, execution);
  parallel_for(execution, ceil_div(rows_, height), threads, [&](Index task, int thread) {
    const Index row = task * height;
    for (Index first = 0; first < tiles; first += panel) {
      const Block block{row, std::min(height, rows_ - row), first, std::min(panel, tiles - first)};
      const Index col = first * width;
      if (!once)
        kernels<PackKernels<Factor, T>>().pack(
            basis.block(0, col, rank, std::min(panel * width, cols_ - col)), 1, parts.data());
      const Tiles<T> x = fetch(block, &scratch[thread * room]);
      const FlushSubnormals flush;
      kernels<TileKernels<T>>().dot({&parts[once * col * rank], rank, block.count}, x,
                                    cross.view().block(0, row, rank, block.height), false,
                                    after(block));
    }
  });
  return cross;
}

template <class T>
template <class Factor>
double Tiled<T>::squared_distance(double scale, View<const Factor> left, View<const Factor> basis,
                                  const Execution& execution) const {
  require_that(left.rows == rows_ && left.cols == basis.rows && basis.cols == cols_,
               "the factors do not fit X");
  constexpr Index width = tile_width<T>, span = 4 * panel;  // The tiles of a task.
  const auto& products = kernels<TileKernels<T>>();
  const Index rank = basis.rows, tiles = tile_count(), across = ceil_div(tiles, span);
  const Buffer<T> parts = packed<T>(basis, execution);
  std::vector<double> sums(ceil_div(rows_, band) * across);
  const int threads = team_size(execution, Index(sums.size()), (2.0 * rank + 16) * rows_ * cols_);
  const Index room = band * (panel + 1 + ceil_div(rank, width)) * width;
  const Buffer<T> scratch(threads * room);
  parallel_for(execution, Index(sums.size()), threads, [&](Index task, int thread) {
    const Index row = task / across * band, height = std::min(band, rows_ - row);
    T *const block = &scratch[thread * room], *const product = block + band * panel * width;
    const View<T> own{product + band * width, height, rank};
    for (Index i = 0; i < height; ++i)
      for (Index k = 0; k < rank; ++k) own(i, k) = T(scale * left(row + i, k));
    double sum = 0;
    const Index begin = task % across * span, end = std::min(tiles, begin + span);
    for (Index first = begin; first < end; first += panel) {
      const Tiles<T> x = fetch({row, height, first, std::min(panel, end - first)}, block);
      for (Index tile = 0; tile < x.count; ++tile) {
        products.multiply(own, &parts[(first + tile) * rank * width], product, false);
        sum += products.squared_distance(x.tile(tile), product, height);
      }
    }
    sums[task] = sum;
  });
  return std::reduce(sums.begin(), sums.end());
}

template <class T>
double Tiled<T>::squared_norm(const Execution& execution) const {
  const T none = 0;  // Factors of rank 0.
  return squared_distance<T>(0, {&none, rows_, 0, 0, 0}, {&none, 0, cols_, 0, 0}, execution);
}

template class Tiled<float>;
template class Tiled<double>;

#define PYNMF_INSTANTIATE(T, Other)                                                        \
  template void Tiled<T>::combine(View<const T>, View<Other>, const Execution&) const;     \
  template Matrix Tiled<T>::project(View<const Other>, const Execution&) const;            \
  template double Tiled<T>::squared_distance(double, View<const Other>, View<const Other>, \
                                             const Execution&) const
PYNMF_INSTANTIATE(float, float);
PYNMF_INSTANTIATE(float, double);
PYNMF_INSTANTIATE(double, float);
PYNMF_INSTANTIATE(double, double);
template void Tiled<float>::combine(View<const double>, View<double>, const Execution&) const;

}  // namespace pynmf
