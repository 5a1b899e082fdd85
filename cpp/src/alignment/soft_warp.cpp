#include "alignment/soft_warp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

#include "alignment/soft_step.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

constexpr float largest_cost = 1e20f;  // So that no total overflows.
constexpr float least_probability = 1e-9f;

// The cells (i, d - i) of anti-diagonal d have first <= i < first + count.
struct Span {
  Index first, count;
  Span(View<float> cells, Index d)
      : first(std::max<Index>(0, d - cells.cols + 1)), count(std::min(d + 1, cells.rows) - first) {}
};

// The last three anti-diagonals, each indexed by row, from -1.
class Recent {
 public:
  Recent(Index rows, float value) {
    lines_.fill(std::vector<float>(rows + soft_padding + 2, value));
  }
  float* operator[](Index d) { return lines_[(d + 3) % 3].data() + 1; }

 private:
  std::array<std::vector<float>, 3> lines_;
};

// A padded copy.
std::vector<float> checked_penalties(View<const float> penalties, Index count, bool reversed) {
  if (penalties.rows != count || penalties.cols != 1)
    throw std::invalid_argument("there must be one penalty for each row and for each column");
  std::vector<float> result(count + soft_padding);
  for (Index i = 0; i < count; ++i) {
    result[i] = penalties(reversed ? count - 1 - i : i, 0);
    if (!(std::abs(result[i]) <= largest_cost))
      throw std::invalid_argument("penalties must be finite, and within 1e20 of zero");
  }
  return result;
}

// Fills the step probabilities, one anti-diagonal after another, and returns the last total.
double forward(View<float> cells, const float* by_row, const float* by_column_reversed,
               float* from_above, float* from_beside, const Execution& execution) {
  constexpr float never = std::numeric_limits<float>::infinity();
  const auto step = kernels<SoftKernels>().step;
  const Index last = cells.rows + cells.cols - 2;
  std::vector<float> cost(cells.rows + soft_padding);
  Recent totals(cells.rows, never);
  totals[-2][-1] = 0;
  for (Index d = 0; d <= last; ++d) {
    if (d % 256 == 0) execution.poll();
    const auto [first, count] = Span(cells, d);
    bool valid = true;
    for (Index k = 0; k < count; ++k) {
      cost[k] = cells(first + k, d - first - k);
      valid &= std::abs(cost[k]) <= largest_cost;
    }
    if (!valid) throw std::invalid_argument("costs must be finite, and within 1e20 of zero");
    step({count, cost.data(), by_row + first, by_column_reversed + cells.cols - 1 - (d - first),
          totals[d - 2] + first - 1, totals[d - 1] + first - 1, totals[d - 1] + first,
          totals[d] + first, from_above, from_beside});
    totals[d][first - 1] = totals[d][first + count] = never;
    from_above += count;
    from_beside += count;
  }
  return totals[last][cells.rows - 1];
}

// Lets a unit of probability flow back from the last cell. The pointers are past the end.
void backward(View<float> cells, const float* from_above, const float* from_beside,
              const Execution& execution) {
  const Index last = cells.rows + cells.cols - 2;
  Recent mass(cells.rows, 0);
  mass[last][cells.rows - 1] = 1;
  for (Index d = last; d >= 0; --d) {
    if (d % 256 == 0) execution.poll();
    const auto [first, count] = Span(cells, d);
    from_above -= count;
    from_beside -= count;
    float *here = mass[d] + first, *before = mass[d - 1] + first, *corner = mass[d - 2] + first;
    for (Index k = 0; k < count; ++k) here[k] = here[k] > least_probability ? here[k] : 0;
    for (Index k = 0; k < count; ++k) before[k - 1] += here[k] * from_above[k];
    for (Index k = 0; k < count; ++k) before[k] += here[k] * from_beside[k];
    for (Index k = 0; k < count; ++k)
      corner[k - 1] = here[k] * (1 - from_above[k] - from_beside[k]);
    for (Index k = 0; k < count; ++k) cells(first + k, d - first - k) = here[k];
    std::fill(here - 1, here + count + 1, 0.0f);
  }
}

}  // namespace

double soft_warp(View<float> cells, View<const float> row_penalties,
                 View<const float> column_penalties, const Execution& execution) {
  if (cells.rows < 1 || cells.cols < 1) throw std::invalid_argument("costs must not be empty");
  const auto by_row = checked_penalties(row_penalties, cells.rows, false);
  const auto by_column = checked_penalties(column_penalties, cells.cols, true);
  const FlushSubnormals flush;
  const Index size = cells.rows * cells.cols;
  const Buffer<float> from_above(size + soft_padding), from_beside(size + soft_padding);
  const double total = forward(cells, by_row.data(), by_column.data(), from_above.data(),
                               from_beside.data(), execution);
  backward(cells, from_above.data() + size, from_beside.data() + size, execution);
  return total;
}

}  // namespace pynmf
