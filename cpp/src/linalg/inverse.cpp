#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/dense.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

constexpr Index width = tile_width<double>;

// Replaces the lower triangle of a by inv(L)', in the upper, where a = LL'.
void invert_root(View<double> a) {
  for (Index k = 0; k < a.rows; ++k) {
    require_that(a(k, k) > 0, "a matrix is not positive definite; scale the data down");
    const double reciprocal = 1 / std::sqrt(a(k, k));

    double column[width];  // Of L.
    for (Index i = k + 1; i < a.rows; ++i) column[i] = reciprocal * std::exchange(a(i, k), 0);
    for (Index i = k + 1; i < a.rows; ++i)
      for (Index j = k + 1; j <= i; ++j) a(i, j) -= column[i] * column[j];
    a(k, k) = 1;
    std::fill_n(&a(k, k) + 1, a.rows - k - 1, 0);
    for (Index i = 0; i <= k; ++i) {
      const double entry = a(i, k) *= reciprocal;
      for (Index j = k + 1; j < a.rows; ++j) a(i, j) -= entry * column[j];
    }
  }
}

}  // namespace

// Symmetric Gauss-Jordan, one tile of columns at a time, which ends at -inv(a). A step takes those
// columns C out of a, puts -I in their diagonal block D, and subtracts C inv(D) C' from a.
Matrix inverse(Matrix a, const Execution& execution) {
  const Index n = a.rows(), count = ceil_div(n, width);
  const auto& copy = kernels<PackKernels<double, double>>();
  const auto& products = kernels<TileKernels<double>>();
  const int threads = team_size(execution, count, double(n * n * width));
  const Buffer<double> tiles(count * n * width), taken(n * width), rooted(n * width);
  const Buffer<double> scratch(threads * width * width);
  copy.pack(a.view(), 1, tiles.data());
  for (Index first = 0; first < n; first += width) {
    const Index size = std::min(width, n - first), below = n - first;
    const View<double> columns{taken.data(), n, size, width};
    for (Index top = 0; top < first; top += width) {
      double* const mirror = &tiles[top * n + first * width];
      copy.pack(View<double>{mirror, size, width}.transposed(), 1, &columns(top, 0));
      std::fill_n(mirror, size * width, 0);
    }
    double* const own = &tiles[first * n + first * width];
    std::copy_n(own, below * width, &columns(first, 0));
    std::fill_n(own, below * width, 0);

    const View<double> diagonal = columns.block(first, 0, size, size);
    invert_root(diagonal);
    copy.pack(diagonal, 1, scratch.data());
    std::fill_n(diagonal.data, size * width, 0);
    for (Index j = 0; j < size; ++j) diagonal(j, j) = -1;
    products.multiply(columns, scratch.data(), rooted.data(), false);

    parallel_for(execution, count, threads, [&](Index tile, int thread) {
      const FlushSubnormals flush;
      const Index top = tile * width;
      const View<double> left{&rooted[top * width], n - top, size, width};
      double* const right = &scratch[thread * width * width];
      copy.pack(left.block(0, 0, std::min(width, n - top), size).transposed(), -1, right);
      products.multiply(left, right, &tiles[top * n + top * width], true);
    });
  }
  copy.unpack(tiles.data(), a.view());
  for (Index left = 0; left < n; left += 8) {  // A cache line of columns at a time.
    execution.poll();
    for (Index i = left; i < n; ++i)
      for (Index j = left; j < std::min(left + 8, i + 1); ++j) a(j, i) = a(i, j) = -a(i, j);
  }
  return a;
}

Matrix safe_inverse(Matrix gram, double ridge, const Execution& execution) {
  const Index size = gram.rows();
  std::vector<double> scales(size);
  for (Index k = 0; k < size; ++k) scales[k] = 1 / std::sqrt(std::clamp(gram(k, k), 1e-200, 1e300));
  for (Index k = 0; k < size; ++k)
    for (Index j = 0; j < k; ++j)
      gram(k, j) = std::fmin(1, std::fmax(-1, gram(k, j) * scales[k] * scales[j]));
  for (;; ridge *= 100) {  // Past `size`, the diagonal dominates.
    for (Index k = 0; k < size; ++k) gram(k, k) = 1 + ridge;
    try {
      Matrix inverted = inverse(gram, execution);
      for (Index k = 0; k < size; ++k)
        for (Index j = 0; j < size; ++j) inverted(k, j) *= scales[k] * scales[j];
      return inverted;
    } catch (const std::invalid_argument&) {
    }
  }
}

}  // namespace pynmf
