#include "dtw/diagonals.hpp"

#include <bit>

#include "dtw/scratch.hpp"
#include "dtw/series.hpp"
#include "dtw/window.hpp"

namespace pynmf::warping {

template <class T>
bool fits_diagonals(View<const T> a, View<const T> b, const DtwOptions& options) {
  const Reach reach(a.rows, b.rows, options.radius);
  const Index diagonals = reach.below + reach.above + 1, dims = a.cols;
  const Index per_register = 2 * kernels<DiagonalKernel<T>>().lanes;
  if (!suits_diagonals(options) || diagonals > diagonal_registers * per_register) return false;
  if (std::max(a.rows, b.rows) * dims > 1 << 23) return false;  // The kernel does not poll.
  if (dims > most_packed_dims<T>)
    return diagonals <= std::min(std::max<Index>(dims, 15), most_whole_diagonals);
  return dims * round_up(diagonals, per_register) <= 16 * per_register;
}

template <class T>
DtwResult solve_diagonals(View<const T> a, View<const T> b, const DtwOptions& options,
                          bool with_path) {
  const auto& kernel = kernels<DiagonalKernel<T>>();
  const Reach reach(a.rows, b.rows, options.radius);
  const Index L = kernel.lanes;
  Scratch<T, 2048> memory;
  Scratch<std::uint16_t, 4096> words;
  const Diagonals<T> problem{
      a,
      b,
      make_problem<T>(a.cols, options),
      reach.below,
      reach.above,
      memory.reserve((a.rows + b.rows) * a.cols +
                     4 * diagonal_margin * std::min(a.cols, most_packed_dims<T>)),
      with_path ? words.reserve((a.rows + diagonal_margin) * L) : nullptr};
  DtwResult result;
  result.cost = kernel.run(problem);
  if (!with_path || !std::isfinite(result.cost)) return result;

  const int lane_shift = std::countr_zero(unsigned(L));
  result.path.reserve(a.rows + b.rows - 1);
  for (Index i = a.rows - 1, d = b.rows - a.rows + reach.below; i >= 0;) {
    result.path.push_back({i, i + d - reach.below});
    const Index q = d >> 1;
    const int word = problem.moves[((i + q) << lane_shift) + (q & (L - 1))];
    const int move = word >> (4 * (q >> lane_shift) + 2 * (d & 1));
    const int bent = move & not_diagonal, beside = bent & move / not_above;
    i -= 1 - beside;
    d += bent - 2 * beside;
  }
  std::ranges::reverse(result.path);
  return result;
}

template bool fits_diagonals(View<const float>, View<const float>, const DtwOptions&);
template bool fits_diagonals(View<const double>, View<const double>, const DtwOptions&);
template DtwResult solve_diagonals(View<const float>, View<const float>, const DtwOptions&, bool);
template DtwResult solve_diagonals(View<const double>, View<const double>, const DtwOptions&, bool);

}  // namespace pynmf::warping
