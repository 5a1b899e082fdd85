#include "data/gaps.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "linalg/dense.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

using Kept = View<const std::uint8_t>;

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

template <class T>
void fill_gaps(View<const T> x, Kept kept, View<const double> w, View<const double> h,
               double ceiling, View<T> out, const Execution& execution) {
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

// Clears the flags where the weights are zero.
template <class T>
void clear_zeros(View<const T> weights, View<std::uint8_t> flags) {
  if (flags.col_stride != 1) weights = weights.transposed(), flags = flags.transposed();
  for (Index i = 0; i < flags.rows; ++i) {
    std::uint8_t* const __restrict row = &flags(i, 0);
    for (Index j = 0; j < flags.cols; ++j) row[j] &= weights(i, j) > 0;
  }
}

}  // namespace

std::optional<Gaps> Gaps::of(const Observations& given, const Execution& execution) {
  const Data* const x = std::get_if<Data>(&given.values);
  if (!x || !given.weighted()) return {};
  const auto [rows, cols] = shape_of(*x);
  Index height = given.masks.empty() ? 1 : rows, width = given.masks.empty() ? 1 : cols;
  for (const Entries& factor : given.weights) {
    const Data* const dense = std::get_if<Data>(&factor);
    const auto own = shape_of(
        dense ? std::visit([](auto m) { return Entries(distinct_part(m)); }, *dense) : factor);
    height = std::max(height, own[0]), width = std::max(width, own[1]);
  }

  Gaps gaps;
  const auto flags = std::visit(
      [&](auto x) {
        return allocate_like<std::uint8_t>(x.block(0, 0, height, width), gaps.flags_);
      },
      *x);
  const std::span all(flags.data, height * width);
  std::ranges::fill(all, 1);
  const auto at_stored = [&](const SparseData& m, const auto& change) {
    for_each_entry(m, 0, line_count(m), execution, [&](Index line, Index place, double value) {
      change(m.by_rows ? flags(line, place) : flags(place, line), value);
    });
  };
  for (const SparseData& mask : given.masks) at_stored(mask, [](auto& flag, double) { flag = 0; });
  for (const Entries& factor : given.weights) {
    if (const Data* const dense = std::get_if<Data>(&factor)) {
      std::visit([&](auto m) { clear_zeros(m, flags); }, *dense);
    } else {
      at_stored(std::get<SparseData>(factor), [](auto& flag, double m) { flag <<= m > 0; });
      for (auto& flag : all) flag >>= 1;
    }
  }
  if (std::ranges::find(all, 0) == all.end()) return {};
  gaps.x_ = *x;
  gaps.known_ = {flags.data, rows, cols, flags.row_stride * (height == rows),
                 flags.col_stride * (width == cols)};
  return gaps;
}

Copy Gaps::filled(View<const double> w, View<const double> h, double ceiling,
                  const Execution& execution) const {
  Copy copy;
  std::visit(
      [&]<class T>(View<const T> x) {
        fill_gaps(x, known_, w, h, ceiling, allocate_like<T>(x, copy), execution);
      },
      x_);
  return copy;
}

Copy Gaps::with_typical_values(const Execution& execution) const {
  const Index rows = known_.rows, cols = known_.cols;
  const Matrix down(1, rows, 1), along(1, cols, 1);
  Copy zeros = filled(Matrix(rows, 1).view(), along.view(), 1, execution);
  const Dataset seen(zeros.values, execution), known = Dataset::trusting(known_, {1, 1});
  Matrix means = seen.combine(down.view(), execution),
         gains = seen.project(along.view(), execution);
  zeros = {};
  const Matrix counts = known.combine(down.view(), execution);
  const double count = std::reduce(counts.data(), counts.data() + cols),
               overall = count ? std::reduce(means.data(), means.data() + cols) / count : 1;
  for (Index j = 0; j < cols; ++j)
    means(0, j) = counts(0, j) ? means(0, j) / counts(0, j) : overall;
  const Matrix expected = known.project(means.view(), execution);
  for (Index i = 0; i < rows; ++i) gains(0, i) = expected(0, i) ? gains(0, i) / expected(0, i) : 1;
  scale_rows(means, {1 / seen.layout().scale});
  return filled(gains.view().transposed(), means.view(), seen.maximum() ? seen.maximum() : 1,
                execution);
}

}  // namespace pynmf
