#include "dtw/diagonals.hpp"

#include <bit>

#include "dtw/scratch.hpp"
#include "dtw/window.hpp"

namespace pynmf::warping {

template <class T>
bool fits_diagonals(View<const T> a, View<const T> b, const DtwOptions& options) {
  constexpr Index longest = 1 << 23;  // The kernel does not poll; this takes under 0.2 s.
  const Reach reach(a.rows, b.rows, options.radius);
  return suits_diagonals(a.cols, options) && a.rows <= longest &&
         reach.below + reach.above < 2 * diagonal_registers * kernels<DiagonalKernel<T>>().lanes;
}

template <class T>
DtwResult solve_diagonals(View<const T> a, View<const T> b, const DtwOptions& options,
                          bool with_path) {
  const auto& kernel = kernels<DiagonalKernel<T>>();
  const Reach reach(a.rows, b.rows, options.radius);
  const Index L = kernel.lanes;
  Scratch<T, 2048> memory;
  Scratch<std::uint16_t, 4096> words;
  const Diagonals<T> problem{a,
                             b,
                             reach.below,
                             reach.above,
                             memory.reserve(a.rows + b.rows + 4 * diagonal_margin),
                             with_path ? words.reserve((a.rows + diagonal_margin) * L) : nullptr};
  DtwResult result;
  result.cost = kernel.run(problem);
  if (!with_path || result.cost == infinity<T>) return result;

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
