#include "pynmf/soft_warp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "dtw/soft_step.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

constexpr float largest_cost = 1e20f;  // So that no total overflows.
constexpr float least_probability = 1e-9f;
constexpr float never = std::numeric_limits<float>::infinity();

// Tiles stay in the cache, and those on one anti-diagonal of tiles can go to different threads.
constexpr Index side = 256;
constexpr double flops_per_tile = 100.0 * side * side;

// The cells (i, d - i) of anti-diagonal d have first <= i < first + count.
struct Span {
  Index first, count;
  Span(Index rows, Index cols, Index d)
      : first(std::max<Index>(0, d - cols + 1)), count(std::min(d + 1, rows) - first) {}
};

struct Tile {
  View<float> cells;
  const float *by_row, *by_column_reversed;
  float *from_above, *from_beside;  // The step probabilities, one anti-diagonal after another.
  // The row above the tile, from column -1, and its last row; the column before it, and its last.
  // They hold totals on the way forward, and the probability that flows in on the way back.
  float *top, *bottom, *left, *right;
};

// The last three anti-diagonals, each indexed by row, from -1.
class Recent {
 public:
  explicit Recent(float value) {
    for (auto& line : lines_) line.fill(value);
  }
  float* operator[](Index d) { return lines_[(d + 3) % 3].data() + 1; }

 private:
  std::array<std::array<float, side + soft_padding + 2>, 3> lines_;
};

// A padded copy.
std::vector<float> checked_penalties(View<const float> penalties, Index count, bool reversed) {
  require_that(penalties.rows == count && penalties.cols == 1,
               "there must be one penalty for each row and for each column");
  std::vector<float> result(count + soft_padding);
  for (Index i = 0; i < count; ++i) {
    result[i] = penalties(reversed ? count - 1 - i : i, 0);
    require_that(std::abs(result[i]) <= largest_cost,
                 "penalties must be finite, and within 1e20 of zero");
  }
  return result;
}

// Fills the step probabilities, and the totals of the last row and column.
void forward(Tile tile) {
  const auto step = kernels<SoftKernels>().step;
  const Index rows = tile.cells.rows, cols = tile.cells.cols;
  float cost[side + soft_padding] = {};
  Recent totals(never);
  totals[-2][-1] = tile.top[-1];
  for (Index d = 0; d <= rows + cols - 2; ++d) {
    if (d < cols) totals[d - 1][-1] = tile.top[d];
    if (d < rows) totals[d - 1][d] = tile.left[d];
    const auto [first, count] = Span(rows, cols, d);
    bool valid = true;
    for (Index k = 0; k < count; ++k) {
      cost[k] = tile.cells(first + k, d - first - k);
      valid &= std::abs(cost[k]) <= largest_cost;
    }
    require_that(valid, "costs must be finite, and within 1e20 of zero");
    step({count, cost, tile.by_row + first, tile.by_column_reversed - (d - first),
          totals[d - 2] + first - 1, totals[d - 1] + first - 1, totals[d - 1] + first,
          totals[d] + first, tile.from_above, tile.from_beside});
    if (d >= rows - 1) tile.bottom[d - rows + 1] = totals[d][rows - 1];
    if (d >= cols - 1) tile.right[first] = totals[d][first];
    tile.from_above += count;
    tile.from_beside += count;
  }
}

// Lets the probability that enters the last row and column flow back through the tile.
void backward(Tile tile) {
  const Index rows = tile.cells.rows, cols = tile.cells.cols;
  const auto none = [](float* edge, Index size) {
    return std::count(edge, edge + size, 0) == size;
  };
  if (none(tile.bottom, cols) && none(tile.right, rows)) {  // As in most tiles of long clips.
    for (Index i = 0; i < rows; ++i)
      for (Index j = 0; j < cols; ++j) tile.cells(i, j) = 0;
    return;
  }
  const float *from_above = tile.from_above + rows * cols,
              *from_beside = tile.from_beside + rows * cols;
  Recent mass(0);
  for (Index d = rows + cols - 2; d >= 0; --d) {
    const auto [first, count] = Span(rows, cols, d);
    from_above -= count;
    from_beside -= count;
    float *here = mass[d] + first, *before = mass[d - 1] + first, *corner = mass[d - 2] + first;
    if (d >= rows - 1) here[count - 1] += tile.bottom[d - rows + 1];
    if (d >= cols - 1) here[0] += tile.right[first];
    for (Index k = 0; k < count; ++k) here[k] = here[k] > least_probability ? here[k] : 0;
    for (Index k = 0; k < count; ++k) before[k - 1] += here[k] * from_above[k];
    for (Index k = 0; k < count; ++k) before[k] += here[k] * from_beside[k];
    for (Index k = 0; k < count; ++k)
      corner[k - 1] = here[k] * (1 - from_above[k] - from_beside[k]);
    for (Index k = 0; k < count; ++k) tile.cells(first + k, d - first - k) = here[k];
    std::fill(here - 1, here + count + 1, 0.0f);
    if (d < cols) tile.top[d] += mass[d - 1][-1];
    if (d < rows) tile.left[d] += mass[d - 1][d];
  }
  tile.top[-1] += mass[-2][-1];
}

// Replaces the totals of some paths by their shares of the weight, and returns the total of all.
double share_out(std::span<float> totals) {
  const double least = std::ranges::min(totals);
  double sum = 0;
  for (const float total : totals) sum += std::exp(least - total);
  for (float& total : totals) total = float(std::exp(least - total) / sum);
  return least - std::log(sum);
}

double warp(View<float> cells, View<const float> row_penalties, View<const float> column_penalties,
            bool open, const Execution& execution) {
  const Index rows = cells.rows, cols = cells.cols;
  require_that(rows > 0 && cols > 0, "costs must not be empty");
  const auto by_row = checked_penalties(row_penalties, rows, false);
  auto by_column = checked_penalties(column_penalties, cols, true);
  const Index down = (rows + side - 1) / side, across = (cols + side - 1) / side;
  const Index size = rows * cols + down * across * soft_padding;
  const Buffer<float> from_above(size), from_beside(size);
  std::vector<float> row_edges((down + 1) * (cols + 1), never),
      column_edges((across + 1) * rows, never);

  const auto run_wave = [&](Index wave, void (*run)(Tile)) {
    const Span tiles(down, across, wave);
    const int threads = team_size(execution, tiles.count, double(tiles.count) * flops_per_tile);
    parallel_for(execution, tiles.count, threads, [&](Index task, int) {
      const Index p = tiles.first + task, q = wave - p, i = p * side, j = q * side;
      const Index height = std::min(side, rows - i), width = std::min(side, cols - j);
      const Index offset = i * cols + j * height + (p * across + q) * soft_padding;
      float *top = &row_edges[p * (cols + 1) + j + 1], *left = &column_edges[q * rows + i];
      const FlushSubnormals flush;
      run({cells.block(i, j, height, width), &by_row[i], &by_column[cols - 1 - j],
           &from_above[offset], &from_beside[offset], top, top + cols + 1, left, left + rows});
    });
  };
  // A path begins with a diagonal step out of column -1.
  row_edges.front() = 0;
  if (open) {
    for (Index p = 0; p < down; ++p) row_edges[p * (cols + 1)] = 0;
    std::fill_n(column_edges.begin(), rows, 0.0f);
    by_column[cols - 1] = never;
  }
  for (Index wave = 0; wave <= down + across - 2; ++wave) run_wave(wave, forward);

  const auto ends = std::span(column_edges).last(open ? rows : 1);
  const double total = share_out(ends);
  std::ranges::fill(row_edges, 0.0f);
  std::fill(column_edges.data(), ends.data(), 0.0f);
  for (Index wave = down + across - 2; wave >= 0; --wave) run_wave(wave, backward);
  return total;
}

}  // namespace

double soft_warp(View<float> cells, View<const float> row_penalties,
                 View<const float> column_penalties, const Execution& execution) {
  return warp(cells, row_penalties, column_penalties, false, execution);
}

double soft_warp_within(View<float> cells, View<const float> row_penalties,
                        View<const float> column_penalties, const Execution& execution) {
  return warp(cells, row_penalties, column_penalties, true, execution);
}

}  // namespace pynmf
