#include "dtw/bytes.hpp"

#include <cmath>

#include "dtw/batch.hpp"
#include "dtw/window.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::warping {
namespace {

// The pieces of this many frames of each series stay in the second-level cache.
constexpr Index tile_side = 24 * block_rows;
static_assert(tile_side % block_cols == 0);

// The most cells in a row of the band.
Index row_size(Bytes a, Bytes b, const DtwOptions& options) {
  return std::min(Reach(a.rows, b.rows, options.radius).diagonals(), b.rows);
}

// Sets the costs of the band's cells within one tile.
void fill_tile(Bytes a, Bytes b, Index top, Index left, const Window& window, DtwMetric metric,
               View<double> costs, const Execution& execution) {
  const ByteKernels& kernel = kernels<ByteKernels>();
  const Index rows = std::min(tile_side, a.rows - top);
  const Index cols = std::min(tile_side, window.last(top + rows - 1) + 1 - left);
  const auto block = metric == DtwMetric::absolute ? kernel.distances : kernel.products;
  const Index longest = round_up(std::min(a.cols, piece_dims), piece_unit);
  const Index height = round_up(rows, block_rows), width = round_up(cols, block_cols);
  const Buffer<std::int16_t> pieces((height + width) * longest);
  std::fill_n(pieces.data(), pieces.size(), 0);
  std::int16_t *const x = pieces.data(), *const y = x + height * longest;
  double x_squares[tile_side] = {}, y_squares[tile_side] = {};
  Matrix sums(height, width);
  for (Index from = 0; from < a.cols; from += piece_dims) {
    execution.poll();
    const Index dims = std::min(piece_dims, a.cols - from), stride = round_up(dims, piece_unit);
    kernel.widen(a.block(top, from, rows, dims), stride, x, x_squares);
    kernel.widen(b.block(left, from, cols, dims), stride, y, y_squares);
    for (Index i = 0; i < rows; i += block_rows) {
      const Index first = std::max<Index>(window.first(top + i) - left, 0);
      const Index end =
          std::min(window.last(top + std::min(i + block_rows, rows) - 1) + 1 - left, cols);
      for (Index j = first / block_cols * block_cols; j < end; j += block_cols) {
        std::int32_t found[block_rows][block_cols];
        block(x + i * stride, y + j * stride, stride, &found[0][0]);
        for (int r = 0; r < block_rows; ++r)
          for (int c = 0; c < block_cols; ++c) sums(i + r, j + c) += found[r][c];
      }
    }
  }
  for (Index i = 0; i < rows; ++i) {
    const Index end = std::min(window.last(top + i) + 1 - left, cols);
    for (Index j = std::max<Index>(window.first(top + i) - left, 0); j < end; ++j) {
      const double cost =
          metric == DtwMetric::absolute ? sums(i, j) : x_squares[i] + y_squares[j] - 2 * sums(i, j);
      costs(top + i, left + j) = metric == DtwMetric::euclidean ? std::sqrt(cost) : cost;
    }
  }
}

}  // namespace

bool suits_integers(Bytes a, Bytes b, const DtwOptions& options) {
  return options.metric != DtwMetric::cosine && a.cols >= 128 &&
         a.rows * row_size(a, b, options) <= (a.rows + b.rows) * a.cols;
}

View<const double> integer_costs(Bytes a, Bytes b, const DtwOptions& options,
                                 Buffer<double>& memory, const Execution& execution) {
  const Window window(a.rows, b.rows, options);
  // Rows overlap in memory, except for their parts in the band.
  const Index stride = row_size(a, b, options);
  const Index size = (a.rows - 1) * stride + b.rows;
  const View<double> costs{memory.reserve(size), a.rows, b.rows, stride};
  std::fill_n(costs.data, size, 0.0);

  std::vector<std::array<Index, 2>> tiles;
  for (Index top = 0; top < a.rows; top += tile_side) {
    const Index last = window.last(std::min(top + tile_side, a.rows) - 1);
    for (Index left = window.first(top); left <= last; left += tile_side)
      tiles.push_back({top, left});
  }
  const int threads = team_size(execution, tiles.size(), double(size) * double(a.cols) / 2);
  for_long_tasks(execution, tiles.size(), threads, [&](Index task, int, const Execution& own) {
    fill_tile(a, b, tiles[task][0], tiles[task][1], window, options.metric, costs, own);
  });
  return costs;
}

}  // namespace pynmf::warping
