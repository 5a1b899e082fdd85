#include "pynmf/neighbors.hpp"

#include <algorithm>
#include <cmath>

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

  parallel_for(execution, bands, threads, [&](Index band, int thread) {
    const Index first = band * band_height;
    Matrix inner(band_height, band_height);
    Tiles<T> own{}, others{};
    for (Index row = 0; row < x.rows; row += band_height) {
      if (thread == 0) execution.poll();
      std::fill_n(inner.data(), inner.size(), 0);
      for (Index col = 0; col < x.cols; col += width) {
        if (row == 0 || x.cols > width) own = pack(first, col, 2 * thread);
        others = pack(row, col, 2 * thread + 1);
        products.dot(own, others, inner.view(), false, {});
      }
      for (Index i = 0; i < own.rows; ++i) {
        double* const best = &found.squared_distances[(first + i) * count];
        Index* const indices = &found.indices[(first + i) * count];
        const double norm = found.squared_norms[first + i];
        for (Index j = 0; j < others.rows; ++j) {
          const double distance = norm + found.squared_norms[row + j] - 2 * inner(i, j);
          if (!(distance < best[count - 1]) || row + j == first + i) continue;
          Index at = count - 1;
          for (; at > 0 && best[at - 1] > distance; --at)
            best[at] = best[at - 1], indices[at] = indices[at - 1];
          best[at] = distance, indices[at] = row + j;
        }
      }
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
