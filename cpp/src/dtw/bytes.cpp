#include "dtw/bytes.hpp"

#include <cmath>
#include <deque>
#include <mutex>

#include "dtw/window.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::warping {
namespace {

// A task takes this many frames of each series, whose pieces stay in the second-level cache, and so
// few dimensions that its sums fit in 32 bits.
constexpr Index tile_side = 144, tile_dims = 8 * piece_dims;
static_assert(2 * 255 * 255 * tile_dims < Index(1) << 31);

// The most cells in a row of the band.
Index row_size(Bytes a, Bytes b, const DtwOptions& options) {
  return std::min(Reach(a.rows, b.rows, options.radius).diagonals(), b.rows);
}

// Some dimensions' part of the costs in one tile. Keeps its memory: use one for each thread.
class Tile {
 public:
  Tile(const Window& window, DtwMetric metric)
      : window_(window), absolute_(metric == DtwMetric::absolute) {}

  void compute(Bytes a, Bytes b, Index top, Index left) {
    top_ = top, left_ = left;
    rows_ = std::min(tile_side, a.rows - top);
    cols_ = std::min(tile_side, window_.last(top + rows_ - 1) + 1 - left);
    const Index height = round_up(rows_, block_rows);
    width_ = round_up(cols_, block_cols);
    sums_.assign(height * width_, 0);
    squares_.assign(height + width_, 0);
    const auto block = absolute_ ? kernel_.distances : kernel_.products;
    for (Index from = 0; from < a.cols; from += piece_dims) {
      const Index dims = std::min(piece_dims, a.cols - from), stride = round_up(dims, piece_unit);
      std::int16_t* const y = pieces_.reserve((width_ + block_rows) * stride);
      std::int16_t* const x = y + width_ * stride;
      kernel_.widen(b.block(left, from, cols_, dims), width_, stride, y, &squares_[0]);
      for (Index i = 0; i < rows_; i += block_rows) {
        const Index count = std::min<Index>(block_rows, rows_ - i);
        kernel_.widen(a.block(top + i, from, count, dims), block_rows, stride, x,
                      &squares_[width_ + i]);
        for (Index j = first(i) / block_cols * block_cols; j < end(i + count - 1); j += block_cols)
          block(x, y + j * stride, stride, &sums_[i * width_ + j], width_);
      }
    }
  }

  void add_to(View<double> costs) const {
    for (Index i = 0; i < rows_; ++i)
      for (Index j = first(i); j < end(i); ++j) {
        const std::int32_t sum = sums_[i * width_ + j];
        costs(top_ + i, left_ + j) +=
            absolute_ ? sum : squares_[width_ + i] + squares_[j] - 2 * sum;
      }
  }

 private:
  // The columns of the tile's row i that are in the band.
  Index first(Index i) const { return std::max<Index>(window_.first(top_ + i) - left_, 0); }
  Index end(Index i) const { return std::min(window_.last(top_ + i) + 1 - left_, cols_); }

  const ByteKernels& kernel_ = kernels<ByteKernels>();
  const Window& window_;
  const bool absolute_;
  Index top_ = 0, left_ = 0, rows_ = 0, cols_ = 0, width_ = 0;
  Buffer<std::int16_t> pieces_;
  std::vector<std::int32_t> sums_, squares_;  // The squares of b's frames come first.
};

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
  const Index depth = (a.cols - 1) / tile_dims + 1, tasks = tiles.size() * depth;
  const int threads = team_size(execution, tasks, double(size) * double(a.cols) / 2);
  std::deque<Tile> workers;
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(window, options.metric);
  std::mutex mutex;
  parallel_for(execution, tasks, threads, [&](Index task, int thread) {
    const Index from = task % depth * tile_dims, dims = std::min(tile_dims, a.cols - from);
    const auto [top, left] = tiles[task / depth];
    workers[thread].compute(a.block(0, from, a.rows, dims), b.block(0, from, b.rows, dims), top,
                            left);
    const std::lock_guard lock(mutex);  // Whole numbers add up to the same in any order.
    workers[thread].add_to(costs);
  });
  if (options.metric == DtwMetric::euclidean)
    for (Index i = 0; i < size; ++i) costs.data[i] = std::sqrt(costs.data[i]);
  return costs;
}

}  // namespace pynmf::warping
