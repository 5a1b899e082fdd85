#include "data/gaps.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "linalg/tiles.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::weighted {
namespace {

// In loops with no branch, since gaps come at random.
template <class T>
void fill_row(View<const T> x, Kept kept, double* products, double ceiling, T* __restrict out) {
  using Bits = std::conditional_t<sizeof(T) == 1, std::uint8_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
  for (Index j = 0; j < x.cols; ++j) {
    const double value = products[j] + (std::is_integral_v<T> ? 1 - 1e-9 : 0);
    const double positive = value > 0 ? value : 0;
    products[j] = positive < ceiling ? positive : ceiling;
  }
  for (Index j = 0; j < x.cols; ++j) {
    const Bits keep = -Bits(kept(0, j) != 0);
    out[j] = std::bit_cast<T>(Bits((std::bit_cast<Bits>(x(0, j)) & keep) |
                                   (std::bit_cast<Bits>(T(products[j])) & ~keep)));
  }
}

}  // namespace

template <class T>
void fill_gaps(View<const T> x, Kept kept, View<const double> w, View<const double> h,
               double ceiling, View<T> out, const Execution& execution) {
  require_that(x.rows > 0 && x.cols > 0 && kept.rows == x.rows && kept.cols == x.cols &&
                   out.rows == x.rows && out.cols == x.cols &&
                   (out.row_stride == 1 || out.col_stride == 1),
               "X, the mask and the result must have one shape, and the result be contiguous");
  require_that(w.rows == x.rows && w.cols == h.rows && h.cols == x.cols && w.cols > 0,
               "the factors do not fit X");
  require_that(ceiling > 0 && ceiling <= std::numeric_limits<T>::max(),
               "the ceiling does not fit X");
  if (out.col_stride != 1)
    return fill_gaps(x.transposed(), kept.transposed(), h.transposed(), w.transposed(), ceiling,
                     out.transposed(), execution);
  constexpr Index width = 512, height = 64;
  const Matrix left(w), right(h);
  const Index across = ceil_div(x.cols, width), tasks = across * ceil_div(x.rows, height);
  const int threads = team_size(execution, tasks, (32.0 + 4 * w.cols) * x.rows * x.cols);
  parallel_for(execution, tasks, threads, [&](Index task, int) {
    const Index top = task / across * height, first = task % across * width;
    const Index count = std::min(width, x.cols - first);
    for (Index i = top; i < std::min(top + height, x.rows); ++i) {
      double products[width];
      kernels<TileKernels<double>>().combine(left.row(i),
                                             right.view().block(0, first, w.cols, count), products);
      fill_row(x.block(i, first, 1, count), kept.block(i, first, 1, count), products, ceiling,
               &out(i, first));
    }
  });
}

template void fill_gaps(View<const std::uint8_t>, Kept, View<const double>, View<const double>,
                        double, View<std::uint8_t>, const Execution&);
template void fill_gaps(View<const float>, Kept, View<const double>, View<const double>, double,
                        View<float>, const Execution&);
template void fill_gaps(View<const double>, Kept, View<const double>, View<const double>, double,
                        View<double>, const Execution&);

}  // namespace pynmf::weighted
