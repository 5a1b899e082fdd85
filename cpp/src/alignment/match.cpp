#include "alignment/match.hpp"

#include <algorithm>

#include "linalg/dense.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::alignment {

Support::Support(View<float> cells, const Execution& execution)
    : blocks_(ceil_div(cells.rows, block_rows)) {
  const Index count = std::ssize(blocks_);
  const int threads = team_size(execution, count, 8.0 * cells.rows * cells.cols);
  parallel_for(execution, count, threads, [&](Index index, int) {
    const Index row = index * block_rows, height = std::min(block_rows, cells.rows - row);
    std::vector<float> sums(cells.cols);
    for (Index i = row; i < row + height; ++i)
      for (Index j = 0; j < cells.cols; ++j) sums[j] += (&cells(i, 0))[j];
    Index first = 0, last = cells.cols;
    while (first < last && sums[first] == 0) ++first;
    while (first < last && sums[last - 1] == 0) --last;
    blocks_[index] = {row, first, cells.block(row, first, height, last - first)};
  });
}

Match::Match(View<float> cells, const Execution& execution)
    : shares_a(cells.rows), shares_b(cells.cols), support_(cells, execution) {
  std::vector<float> by_row(cells.rows), by_column(cells.cols);
  support_.for_each([&](Index i, Index j, float cell) { by_row[i] += cell, by_column[j] += cell; });
  for (const auto* sums : {&by_row, &by_column})
    for (const float sum : *sums) votes += std::min(sum, 1.0f);
  for (auto* sums : {&by_row, &by_column})
    for (float& sum : *sums) sum = float(1 / (std::max(sum, 1.0f) * votes));
  support_.for_each([&](Index i, Index j, float& cell) {
    cell *= by_row[i] + by_column[j];
    shares_a[i] += cell, shares_b[j] += cell;
  });
}

Floats Match::times(const Floats& rows, const Execution& execution) const {
  const auto& blocks = support_.blocks();
  Floats result(std::ssize(shares_a), rows.cols());
  double flops = 0;
  for (const auto& block : blocks) flops += 2.0 * block_rows * block.cells.cols * rows.cols();
  const int threads = team_size(execution, std::ssize(blocks), flops);
  parallel_for(execution, std::ssize(blocks), threads, [&](Index index, int) {
    const auto& [row, col, cells] = blocks[index];
    if (cells.cols == 0) return;
    multiply<float>(cells, rows.view().block(col, 0, cells.cols, rows.cols()),
                    result.view().block(row, 0, cells.rows, rows.cols()), {1});
  });
  return result;
}

}  // namespace pynmf::alignment
