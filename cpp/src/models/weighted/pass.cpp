#include "models/weighted/pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "linalg/sums.hpp"
#include "models/weighted/lines.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::weighted {
namespace {

double largest_of(const double* values, Index count) {
  double tops[8] = {};
  Index i = 0;
  for (; i + 8 <= count; i += 8)
    for (int j = 0; j < 8; ++j) tops[j] = std::max(tops[j], values[i + j]);
  for (; i < count; ++i) tops[0] = std::max(tops[0], values[i]);
  return std::ranges::max(tops);
}

// The other factor, with each component scaled to a largest entry near 1. So a line's unknowns are
// on the scale of the data, however the factors share it.
template <class T>
struct OtherFactor {
  OtherFactor(const Matrix& factor, bool by_item, const Execution& execution)
      : scales(factor.rows()), totals(factor.rows()) {
    const Index rank = factor.rows(), items = factor.cols();
    const int threads = team_size(execution, rank * items, 64.0 * rank * items);
    parallel_for(execution, rank, threads, [&](Index k, int) {
      const double* const row = factor.row(k);
      const double scale = scales[k] = unit_scale(largest_of(row, items));
      totals[k] = T(sum_of(items, [&](Index i) { return scale * row[i]; }));
    });

    // One item of zeros follows the others. An odd stride spreads the components over the cache.
    const Index stride = by_item ? padded<T>(rank) : padded<T>(items) | line_step<T>;
    const Index width = by_item ? items + 1 : stride, block = by_item ? 64 : 1024;
    values = Buffer<T>(stride * (by_item ? width : rank));
    view = {values.data(), items, rank, by_item ? stride : 1, by_item ? 1 : stride};
    parallel_for(execution, ceil_div(width, block), threads, [&](Index task, int) {
      const FlushSubnormals flush;
      const Index first = task * block, end = std::min(first + block, width);
      if (by_item) std::fill(&view(first, 0), &view(end, 0), 0);
      for (Index k = 0; k < rank; ++k) {
        const double scale = scales[k], *const row = factor.row(k);
        for (Index i = first; i < std::min(end, items); ++i) view(i, k) = T(scale * row[i]);
        for (Index i = std::max(first, items); i < end; ++i) view(i, k) = 0;
      }
    });
  }

  std::vector<double> scales;
  std::vector<T> totals;
  Buffer<T> values;
  View<T> view;  // items x rank
};

template <class T>
class TypedPass final : public Pass {
 public:
  TypedPass(const Observations& observations, std::vector<double> scales, Settings settings,
            Guess guess)
      : observations_(observations),
        scales_(std::move(scales)),
        guess_(std::move(guess)),
        rank_(settings.rank),
        budget_(settings.repeated ? observations.budget / 2 : 0) {
    epsilon = std::numeric_limits<T>::epsilon();
  }

  double run(const Step& step, Matrix& own, const Matrix& other,
             const Execution& execution) override {
    const Lines<T>& all = lines(step.side, execution);
    const OtherFactor<T> factor(other, all.sparse, execution);
    std::vector<T> l1(rank_), l2(rank_);
    std::vector<double> inverse_scales(rank_);
    std::vector<char> written(rank_);
    for (Index k = 0; k < rank_; ++k) {
      const double scale = factor.scales[k], most = 1e15;  // Zeroes u, and does not overflow.
      const double given_l2 = step.l2.empty() ? 0 : step.l2[k];
      l1[k] = T(std::min(step.l1 * scale, most));
      l2[k] = T(std::min(given_l2 * scale * scale, most));
      inverse_scales[k] = 1 / scale;
      // The partner of an empty component stays, if that costs nothing, so that it can return.
      const bool stays =
          step.rule == Rule::descend && factor.totals[k] == 0 && step.l1 == 0 && given_l2 == 0;
      written[k] = k >= step.frozen && !stays;
    }
    const auto part = [&](int n) { return step.parts ? (*step.parts)[n].view() : View<double>(); };
    const Job<T> job{.rule = step.rule,
                     .loss = step.loss,
                     .rank = rank_,
                     .beta = T(beta),
                     .across = all.across,
                     .sparse = all.sparse,
                     .longest = all.longest,
                     .totals = factor.totals.data(),
                     .l1 = l1.data(),
                     .l2 = l2.data(),
                     .frozen = step.frozen,
                     .sigma = T(step.keeps_zeros ? 0 : 1e-8),
                     .exponent = T(step.exponent),
                     .turn = step.turn,
                     .factor = own.view(),
                     .parts = {part(0), part(1)},
                     .slopes = step.slopes ? step.slopes->view() : View<const double>(),
                     .scales = factor.scales.data(),
                     .inverse_scales = inverse_scales.data(),
                     .written = written.data()};

    const bool second_order = step.rule == Rule::solve || step.rule == Rule::expand;
    const double cost =
        (rank_ + 4) * (step.rule == Rule::solve ? 10 : 1) * (16.0 + second_order * rank_);
    // Gathered lines should stay in the first cache, unless there are Hessians to solve together.
    const Index bytes = second_order || beta == 2 ? 1 << 19 : 1 << 15;
    const Index work_bytes = kernel_.work_bytes(job);
    return 2 * sum_over(all, factor.view, cost, bytes, execution,
                        [&](const Batch<T>& batch, Buffer<char>& work) {
                          return kernel_.run(job, batch, work.reserve(work_bytes));
                        });
  }

  std::pair<double, double> totals(const Execution& execution) override {
    const Lines<T>& all = lines(rows, execution);
    const auto sum = [&](bool of_values) {
      return sum_over(all, {}, 16, 1 << 15, execution, [&](const Batch<T>& batch, Buffer<char>&) {
        double sum = 0;
        for (const Line<T>& line : std::span(batch.lines, all.across ? 1 : batch.count)) {
          const Index size = all.across ? line.size : std::min(line.size, all.length);
          const T *const x = line.x, *const m = line.weights;
          // A gap's weight is negative. This form has no branch, so it is vectorised.
          const auto known = [m](Index i) { return (m[i] + std::abs(m[i])) / 2; };
          sum += !of_values ? sum_of(size, known)
                 : m        ? sum_of(size, [&](Index i) { return x[i] * known(i); })
                            : sum_of(size, [&](Index i) { return x[i]; });
        }
        return sum;
      });
    };
    return {all.weighted ? sum(false) : double(shape[rows]) * shape[columns], sum(true)};
  }

  std::vector<double> row_sizes(const Execution& execution) override {
    const Lines<T>& all = lines(rows, execution);
    std::vector<double> sizes(all.count);
    sum_over(all, {}, 32, 1 << 15, execution, [&](const Batch<T>& batch, Buffer<char>&) {
      for (int lane = 0; lane < batch.count; ++lane) {
        const Line<T>& line = batch.lines[all.across ? 0 : lane];
        double first = 0, second = 0, length = 0;
        for (Index i = all.across ? lane : 0; i < line.size; i += all.across ? kernel_.lanes : 1) {
          const double x = line.x[i], mx = x * (line.weights ? std::max<T>(line.weights[i], 0) : 1);
          first += mx, second += mx * x, length += mx * mx;
        }
        if (second > 0)
          sizes[batch.first + lane] = std::sqrt(length) * std::pow(second / first, beta - 2);
      }
      return 0;
    });
    return sizes;
  }

 private:
  const Lines<T>& lines(Side side, const Execution& execution) {
    if (!sides_[side])
      sides_[side].emplace(observations_, scales_, guess_, side == columns, rank_, budget_, kernel_,
                           execution);
    sides_[side]->gap_weight = T(gap_weight);
    return *sides_[side];
  }

  // Adds up visit(batch, work), where each thread has its own `work`. The batchs are fixed by the
  // data, so the thread count changes no bit. `cost` is that of an entry.
  template <class Visit>
  double sum_over(const Lines<T>& all, View<const T> other, double cost, Index bytes,
                  const Execution& execution, const Visit& visit) const {
    const double line_cost = cost * (all.mean_length() + (all.across ? 4 : 100));
    // A task is worth handing out, ends soon, and leaves work for other threads.
    Index group = line_step<T> * Index(std::clamp(1e6 / line_step<T> / line_cost, 1.0, 64.0));
    while (!all.across && group > 1 && group <= line_step<T> &&
           group * line_cost > (group > 4 && all.count < 32 * group ? 4e6 : 2e8))
      group /= 2;

    std::vector<double> sums(ceil_div(all.count, group));
    const int threads = team_size(execution, Index(sums.size()), line_cost * all.count);
    std::vector<typename Lines<T>::Room> rooms(threads);
    std::vector<Buffer<char>> work(threads);
    parallel_for(execution, Index(sums.size()), threads, [&](Index task, int thread) {
      const FlushSubnormals flush;
      double sum = 0;
      for (Index first = task * group, end = std::min(first + group, all.count); first < end;) {
        const Batch<T> batch = all.batch(first, end - first, other, bytes, rooms[thread]);
        sum += visit(batch, work[thread]);
        first += batch.count;
      }
      sums[task] = sum;
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  const BatchKernels<T>& kernel_ = kernels<BatchKernels<T>>();
  const Observations observations_;
  const std::vector<double> scales_;  // Of the values, then of each factor of the weights.
  const Guess guess_;
  const Index rank_, budget_;
  std::optional<Lines<T>> sides_[2];
};

}  // namespace

double Pass::loss_exponent() const { return beta * std::log2(scale) + std::log2(weight_scale); }

std::unique_ptr<Pass> Pass::on(const Dataset& data, Settings settings, Guess guess) {
  Observations observations = data.observations();
  const Entries& values = observations.values;
  const double beta = observations.beta = settings.beta;
  const std::array<Index, 2> shape = shape_of(values);
  std::vector<double> scales{data.layout().scale};
  for (const double most : data.weight_maxima()) scales.push_back(unit_scale(most));

  // Floats serve while the powers of the data stay in their range, and the loss does not cancel.
  bool single = data.single() && !settings.precise &&
                std::ranges::all_of(scales, [](double s) { return s > 0x1p-127 && s < 0x1p127; }) &&
                (beta == 0 || beta == 1 || (beta > 0.1 && beta <= 3 && std::abs(beta - 1) > 0.1));
  if (beta < 1) {
    const auto [least, positive] = least_values(values);
    const auto [height, width] = shape_of(stored_values(values));
    const bool gaps = double(height) * width < double(shape[0]) * shape[1] &&
                      !stored_entries_suffice(observations);
    require_that(beta > 0 || (least > 0 && !gaps),
                 "When beta_loss <= 0 and X contains zeros, the solver may diverge. Please add "
                 "small values to X, mask the zeros, or use a positive beta_loss.");
    single = single && positive > 1e-14 * data.maximum();
  }
  std::unique_ptr<Pass> pass;
  if (single)
    pass = std::make_unique<TypedPass<float>>(observations, scales, settings, std::move(guess));
  else
    pass = std::make_unique<TypedPass<double>>(observations, scales, settings, std::move(guess));
  pass->shape = shape, pass->beta = beta, pass->scale = scales[0];
  pass->weight_scale = std::reduce(scales.begin() + 1, scales.end(), 1.0, std::multiplies());
  return pass;
}

}  // namespace pynmf::weighted
