#include "pynmf/neighbors.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <tuple>

#include "linalg/tiles.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

constexpr Index band_height = 108, panel_tiles = 8;

template <class Input>
NearestRows search(View<const Input> x, double scale, Index count, const Execution& execution) {
  using T = RealOf<Input>;
  require_that(count > 0 && count < x.rows && x.cols > 0,
               "there must be more rows than neighbours");
  constexpr Index width = panel_tiles * tile_width<T>;
  const auto& products = kernels<TileKernels<T>>();
  const Index bands = ceil_div(x.rows, band_height);
  const int threads = team_size(execution, bands, 2.0 * x.rows * x.rows * x.cols);
  const Buffer<T> scratch(threads * 2 * band_height * width);
  const auto pack = [&](Index row, Index col, Index slot) {
    const Index height = std::min(band_height, x.rows - row), cols = std::min(width, x.cols - col);
    T* const tiles = &scratch[slot * band_height * width];
    kernels<PackKernels<Input, T>>().pack(x.block(row, col, height, cols), T(scale), tiles);
    return Tiles<T>{tiles, height, ceil_div(cols, tile_width<T>)};
  };

  NearestRows found{std::vector<Index>(x.rows * count),
                    std::vector<double>(x.rows * count, INFINITY), std::vector<double>(x.rows)};
  parallel_for(execution, bands, threads, [&](Index band, int thread) {
    for (Index col = 0; col < x.cols; col += width)
      products.add_squared_norms(pack(band * band_height, col, 2 * thread),
                                 &found.squared_norms[band * band_height]);
  });

  // Offers each row of `distances` to the list of a row from `first`. Ties go by index, so the
  // order of the offers does not matter.
  std::vector<std::mutex> locks(bands);
  const auto offer = [&](View<const double> distances, Index first, Index first_other) {
    const std::lock_guard lock(locks[first / band_height]);
    for (Index i = 0; i < distances.rows; ++i) {
      double* const best = &found.squared_distances[(first + i) * count];
      Index* const indices = &found.indices[(first + i) * count];
      double worst = best[count - 1];
      for (Index j = 0; j < distances.cols; ++j) {
        if (distances(i, j) > worst) [[likely]]
          continue;
        const std::pair entry(distances(i, j), first_other + j);
        if (entry.second == first + i) continue;
        Index at = count;
        for (; at > 0 && entry < std::pair(best[at - 1], indices[at - 1]); --at)
          if (at < count) best[at] = best[at - 1], indices[at] = indices[at - 1];
        if (at < count) std::tie(best[at], indices[at]) = entry;
        worst = best[count - 1];
      }
    }
  };

  parallel_for(execution, bands, threads, [&](Index band, int thread) {
    const Index first = band * band_height;
    const double* const norms = found.squared_norms.data();
    Matrix block(band_height, band_height);
    Tiles<T> own{}, others{};
    for (Index row = first; row < x.rows; row += band_height) {
      if (thread == 0) execution.poll();
      std::fill_n(block.data(), block.size(), 0);
      for (Index col = 0; col < x.cols; col += width) {
        if (row == first || x.cols > width) own = pack(first, col, 2 * thread);
        others = row == first ? own : pack(row, col, 2 * thread + 1);
        products.dot(own, others, block.view(), false, {});
      }
      for (Index i = 0; i < own.rows; ++i) {
        const double norm = norms[first + i];
        for (Index j = 0; j < others.rows; ++j)
          block(i, j) = norm + norms[row + j] - 2 * block(i, j);
      }
      const View<double> distances = block.view().block(0, 0, own.rows, others.rows);
      offer(distances, first, row);
      if (row != first) offer(distances.transposed(), row, first);
    }
  });
  for (double& distance : found.squared_distances) distance = std::max(distance, 0.0);
  return found;
}

}  // namespace

NearestRows nearest_rows(const Data& data, double scale, Index count, const Execution& execution) {
  return std::visit([&](auto x) { return search(x, scale, count, execution); }, data);
}

}  // namespace pynmf
