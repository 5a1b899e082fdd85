#include "margin/samples.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "linalg/tiles.hpp"
#include "margin/arrays.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::margin {
namespace {

constexpr Index band = 72;    // Rows.
constexpr Index panel = 8;    // Tiles in one dot product: their basis stays in cache.
constexpr double task = 2e6;  // Operations.

}  // namespace

Samples::Samples(const Data& source, double scale, bool single, const Execution& execution)
    : rows_(rows_of(source)), cols_(cols_of(source)) {
  std::visit(
      [&](auto x) {
        single ? pack(floats_, x, scale, execution) : pack(doubles_, x, scale, execution);
      },
      source);
}

template <class T, class Input>
void Samples::pack(Buffer<T>& tiles, View<const Input> source, double scale,
                   const Execution& execution) {
  const Index count = ceil_div(cols_, tile_width<T>), row_size = count * tile_width<T>;
  tiles = Buffer<T>(rows_ * row_size);
  std::vector<double> norms(rows_);
  for (Index first = 0; first < rows_; first += band) {
    const Index height = std::min(band, rows_ - first);
    T* const own = &tiles[first * row_size];
    execution.poll();
    kernels<PackKernels<Input, T>>().pack(source.block(first, 0, height, cols_), T(scale), own);
    kernels<TileKernels<T>>().add_squared_norms({own, height, count}, &norms[first]);
  }
  squared_norm_ = std::accumulate(norms.begin(), norms.end(), 0.0);
}

Matrix Samples::combine(const Matrix& weights, const Execution& execution) const {
  return floats_.size() ? combine(floats_, weights, execution)
                        : combine(doubles_, weights, execution);
}

Matrix Samples::project(const Matrix& basis, const Execution& execution) const {
  return floats_.size() ? project(floats_, basis, execution) : project(doubles_, basis, execution);
}

template <class T>
Matrix Samples::combine(const Buffer<T>& tiles, const Matrix& weights,
                        const Execution& execution) const {
  constexpr Index width = tile_width<T>;
  const Index rank = weights.rows(), count = ceil_div(cols_, width);
  const std::vector<T> rounded(weights.data(), weights.data() + weights.size());
  const View<const T> left{rounded.data(), rank, rows_};
  const double tile_flops = 2.0 * rank * rows_ * width;
  const Index group = Index(std::clamp(task / tile_flops, 1.0, double(panel)));
  const int threads = team_size(execution, ceil_div(count, group), tile_flops * count);
  const Buffer<T> scratch(threads * group * rank * width);
  Matrix out(rank, cols_);
  parallel_for(execution, ceil_div(count, group), threads, [&](Index index, int thread) {
    const FlushSubnormals flush;
    T* const sums = &scratch[thread * group * rank * width];
    const Index begin = index * group, end = std::min(count, begin + group);
    for (Index first = 0; first < rows_; first += band) {
      const Index height = std::min(band, rows_ - first);
      for (Index tile = begin; tile < end; ++tile)
        kernels<TileKernels<T>>().multiply(left.block(0, first, rank, height),
                                           &tiles[(first * count + tile * height) * width],
                                           sums + (tile - begin) * rank * width, first > 0);
    }
    kernels<PackKernels<double, T>>().unpack(
        sums,
        out.view().block(0, begin * width, rank, std::min(cols_, end * width) - begin * width));
  });
  return out;
}

template <class T>
Matrix Samples::project(const Buffer<T>& tiles, const Matrix& basis,
                        const Execution& execution) const {
  constexpr Index width = tile_width<T>;
  const Index rank = basis.rows(), count = ceil_div(cols_, width), bands = ceil_div(rows_, band);
  const Buffer<T> packed(rank * count * width);
  kernels<PackKernels<double, T>>().pack(basis.view(), 1, packed.data());
  const int threads = team_size(execution, bands, 2.0 * rank * rows_ * cols_);
  Matrix out(rank, rows_);
  parallel_for(execution, bands, threads, [&](Index index, int) {
    const FlushSubnormals flush;
    const Index first = index * band, height = std::min(band, rows_ - first);
    for (Index tile = 0; tile < count; tile += panel) {
      const Index size = std::min(panel, count - tile);
      const T* const own = &tiles[(first * count + tile * height) * width];
      const Index ahead = std::min(panel, count - tile - size) * height * width * sizeof(T);
      kernels<TileKernels<T>>().dot({&packed[tile * rank * width], rank, size}, {own, height, size},
                                    out.view().block(0, first, rank, height), false,
                                    {own + size * height * width, ahead});
    }
  });
  return out;
}

}  // namespace pynmf::margin
