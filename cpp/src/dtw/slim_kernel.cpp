#include "dtw/frame_sums.hpp"
#include "dtw/slim.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

enum class Frames { scalars, in_order, along };

// The local costs of frame x against W others. For scalars, the differences.
template <Frames frames, int W, class T>
PYNMF_INLINE void find_terms(const Slim<T>& p, const T* x, const T* const* others, T* terms) {
  if constexpr (frames == Frames::scalars) {
    PYNMF_UNROLL
    for (int w = 0; w < W; ++w) terms[w] = *x - *others[w];
  } else if constexpr (frames == Frames::in_order) {
    for (Index k = 0; k < p.a.cols; ++k) {
      PYNMF_UNROLL
      for (int w = 0; w < W; ++w)
        terms[w] = add_square(terms[w], x[k * p.a.col_stride] - others[w][k * p.b.col_stride]);
    }
  } else {
    Vec<T> sums[W] = {};
    add_along<false, 1, W>(&x, others, 0, p.a.cols, sums);
    PYNMF_UNROLL
    for (int w = 0; w < W; ++w) terms[w] = sum_lanes<T>(sums[w]);
  }
}

// Columns outside b copy its nearest frame. A path through them is no cheaper than its shadow on
// the matrix, so they need no guard.
template <class T, int W, bool slides, Frames frames>
void advance(const Slim<T>& given, Index begin, Index end, T* state) {
  const Slim<T> p = given;
  const auto frame = [&](Index i, int w) {
    return &p.b(slides ? min(max<Index>(i + w - p.below, 0), p.b.rows - 1) : w, 0);
  };
  T totals[W];
  const T* others[W];
  PYNMF_UNROLL
  for (int w = 0; w < W; ++w) totals[w] = state[w], others[w] = frame(begin, w);

  for (Index i = begin; i < end; ++i) {
    T terms[W] = {}, corner = infinity<T>;
    find_terms<frames, W>(p, &p.a(i, 0), others, terms);
    if (i == 0) corner = 0;
    int moves = 0;
    PYNMF_UNROLL
    for (int w = 0; w < W; ++w) {
      const bool has_above = !slides || w + 1 < W;
      const T straight = slides ? totals[w] : corner;
      const T above = has_above ? totals[w + slides] : infinity<T>;
      const T beside = w ? totals[w - 1] : infinity<T>;
      if (p.moves)
        moves |= ((min(above, beside) < straight) * not_diagonal |
                  (p.swapped ? beside <= above : beside < above) * not_above)
                 << 2 * w;
      T least = has_above ? min(straight, above) : straight;
      if (w) least = min(least, beside);
      corner = above;
      totals[w] = frames == Frames::scalars ? add_square(least, terms[w]) : least + terms[w];
      if (slides) others[w] = w + 1 < W ? others[w + 1] : frame(i + 1, w);
    }
    if (p.moves) p.moves[i] = std::uint16_t(moves);
  }
  PYNMF_UNROLL
  for (int w = 0; w < W; ++w) state[w] = totals[w];
}

template <class T, int W, bool slides>
auto choose_frames(const Slim<T>& p) {
  if (p.a.cols == 1) return advance<T, W, slides, Frames::scalars>;
  return p.along_frames ? advance<T, W, slides, Frames::along>
                        : advance<T, W, slides, Frames::in_order>;
}

template <class T, int W = 1>
void advance_at_width(const Slim<T>& p, Index begin, Index end, T* totals) {
  if constexpr (W < slim_width)
    if (p.width > W) return advance_at_width<T, W + 1>(p, begin, end, totals);
  (p.slides ? choose_frames<T, W, true>(p) : choose_frames<T, W, false>(p))(p, begin, end, totals);
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA::warp

namespace pynmf::warping {

template <class T>
template <Isa>
const SlimKernel<T>& SlimKernel<T>::compiled() {
  static constexpr SlimKernel table{PYNMF_ISA::warp::advance_at_width<T>};
  return table;
}

template const SlimKernel<float>& SlimKernel<float>::compiled<PYNMF_ISA::this_isa>();
template const SlimKernel<double>& SlimKernel<double>::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
