#include "dtw/diagonals.hpp"

#include <bit>
#include <cmath>

#include "dtw/scratch.hpp"
#include "dtw/window.hpp"

namespace pynmf::warping {

template <class T>
DtwResult solve_diagonals(View<const T> a, View<const T> b, const DtwOptions& options,
                          bool along_frames, bool with_path) {
  const auto& kernel = kernels<DiagonalKernel<T>>();
  const Reach reach(a.rows, b.rows, options.radius);
  const Index L = kernel.lanes, margin = (diagonal_registers + 1) * L;
  Scratch<T, 4096> memory;
  Scratch<std::uint16_t, 4096> words;
  const Diagonals<T> problem{
      a,
      b,
      make_problem<T>(a.cols, options),
      reach.below,
      reach.above,
      along_frames ? nullptr : memory.reserve((a.rows + b.rows + 4 * margin) * a.cols),
      with_path ? words.reserve((a.rows + margin) * L) : nullptr};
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

template DtwResult solve_diagonals(View<const float>, View<const float>, const DtwOptions&, bool,
                                   bool);
template DtwResult solve_diagonals(View<const double>, View<const double>, const DtwOptions&, bool,
                                   bool);

}  // namespace pynmf::warping
