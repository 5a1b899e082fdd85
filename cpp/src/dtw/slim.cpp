#include "dtw/slim.hpp"

#include <cmath>

#include "dtw/scratch.hpp"
#include "dtw/window.hpp"

namespace pynmf::warping {
namespace {

constexpr Index values_between_polls = 1 << 20;

template <class T>
std::vector<std::array<Index, 2>> trace(const Slim<T>& problem) {
  std::vector<std::array<Index, 2>> path;
  path.reserve(problem.a.rows + problem.b.rows - 1);
  for (Index i = problem.a.rows - 1, j = problem.b.rows - 1; i >= 0;) {
    path.push_back({problem.swapped ? j : i, problem.swapped ? i : j});
    const int move = problem.moves[i] >> 2 * (problem.slides ? j - i + problem.below : j);
    // In column 0, the kernel may have come from one of its copies.
    const int bent = j ? move & not_diagonal : 1, beside = j ? bent & move / not_above : 0;
    i -= 1 - beside;
    j -= 1 - bent + beside;
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace

template <class T>
DtwResult solve_slim(View<const T> a, View<const T> b, Index radius, bool along_frames,
                     bool with_path, const Execution& execution) {
  const Reach reach(a.rows, b.rows, radius);
  const bool slides = reach.diagonals() < a.rows + b.rows - 1, swapped = !slides && a.rows < b.rows;
  if (swapped) std::swap(a, b);
  Scratch<std::uint16_t, 1024> words;
  const Slim<T> problem{.a = a,
                        .b = b,
                        .along_frames = along_frames,
                        .slides = slides,
                        .swapped = swapped,
                        .width = slides ? reach.diagonals() : b.rows,
                        .below = reach.below,
                        .moves = with_path ? words.reserve(a.rows) : nullptr};
  T totals[slim_width];
  std::ranges::fill(totals, infinity<T>);
  if (slides) totals[reach.below] = 0;
  const Index rows_at_once = values_between_polls / a.cols + 1;
  for (Index row = 0; row < a.rows; row += rows_at_once) {
    if (row) execution.poll();
    kernels<SlimKernel<T>>().advance(problem, row, std::min(row + rows_at_once, a.rows), totals);
  }
  DtwResult result;
  result.cost = totals[slides ? b.rows - a.rows + reach.below : b.rows - 1];
  if (with_path && std::isfinite(result.cost)) result.path = trace(problem);
  return result;
}

template DtwResult solve_slim(View<const float>, View<const float>, Index, bool, bool,
                              const Execution&);
template DtwResult solve_slim(View<const double>, View<const double>, Index, bool, bool,
                              const Execution&);

}  // namespace pynmf::warping
