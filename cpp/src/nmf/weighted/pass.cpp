#include "nmf/weighted/pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "nmf/weighted/field.hpp"
#include "nmf/weighted/line_solver.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::weighted {
namespace {

using Rule = Step::Rule;

// Whether the loss can be found from the stored entries alone.
bool stored_entries_suffice(const Observations& observations) {
  const auto* x = std::get_if<Compressed>(&observations.values);
  if (!x || observations.weights.size() > 1) return false;
  if (observations.weights.empty()) return observations.beta == 1;
  const auto* m = std::get_if<Compressed>(&observations.weights[0]);
  return m && m->background == 0 && m->by_rows == x->by_rows &&
         std::ranges::equal(m->starts, x->starts) && std::ranges::equal(m->indices, x->indices);
}

// The lines of one side.
template <class T>
struct Lines {
  std::vector<Field<T>> fields;  // The values, then the factors of the weights.
  Buffer<T> packed;              // Each line's values and weights, if they are kept.
  Index longest = 0;             // Padded.
};

// The other factor, with each component scaled to a largest entry near 1. So a line's unknowns are
// on the scale of the data, however the factors share it.
template <class T>
struct OtherFactor {
  OtherFactor(const Matrix& factor, bool by_item) : scales(factor.cols()), totals(factor.cols()) {
    const Index items = factor.rows(), rank = factor.cols();
    for (Index i = 0; i < items; ++i)
      for (Index k = 0; k < rank; ++k) scales[k] = std::max(scales[k], factor(i, k));
    for (double& scale : scales) scale = unit_scale(scale);
    // One row of zeros follows the items. An odd stride spreads the components over the cache.
    const Index stride = by_item ? padded<T>(rank) : padded<T>(items) | line_step<T>;
    values = Buffer<T>(stride * (by_item ? items + 1 : rank));
    std::fill_n(values.data(), values.size(), 0);
    view = {values.data(), items, rank, by_item ? stride : 1, by_item ? 1 : stride};
    std::vector<double> sums(rank);
    for (Index i = 0; i < items; ++i) {
      for (Index k = 0; k < rank; ++k) {
        const T value = T(scales[k] * factor(i, k));
        sums[k] += view(i, k) = value < std::numeric_limits<T>::min() ? 0 : value;
      }
    }
    std::ranges::copy(sums, totals.begin());
  }

  std::vector<double> scales;
  std::vector<T> totals;
  Buffer<T> values;
  View<T> view;  // items x rank
};

template <class T>
class TypedPass final : public Pass {
 public:
  TypedPass(const Observations& observations, std::vector<double> scales, bool repeated)
      : observations_(observations),
        scales_(std::move(scales)),
        sparse_(stored_entries_suffice(observations)),
        parts_(observations.beta == 1 && observations.weights.empty() ? 1 : 2),
        budget_(repeated && std::holds_alternative<Data>(observations.values) ? observations.budget
                                                                              : 0) {
    epsilon = std::numeric_limits<T>::epsilon();
  }

  double run(const Step& step, Matrix& own, const Matrix& other,
             const Execution& execution) override {
    const Index rank = own.cols();
    const OtherFactor<T> factor(other, sparse_);
    std::vector<T> l1(rank), l2(rank);
    for (Index k = 0; k < rank; ++k) {
      const double scale = factor.scales[k], most = 1e15;  // Zeroes u, and does not overflow.
      l1[k] = T(std::min(step.l1 * scale, most));
      l2[k] = step.l2.empty() ? 0 : T(std::min(step.l2[k] * scale * scale, most));
    }
    const Index longest = lines(step.side, execution).longest;
    const bool second_order = step.rule == Rule::solve || step.rule == Rule::expand;
    const double cost = rank * (step.rule == Rule::solve ? 10 : 1) * (16.0 + second_order * rank);
    const bool batches =
        step.rule == Rule::multiply || step.rule == Rule::split || step.rule == Rule::keep;
    const int batch = batches && !sparse_ ? line_batch : 1;
    const auto make_visitor = [&] {
      std::vector<LineSolver<T>> solvers;
      for (int n = 0; n < batch; ++n)
        solvers.emplace_back(rank, longest, beta,
                             LinePenalty<T>{l1.data(), l2.data(), step.frozen});
      return
          [&, solvers = std::move(solvers)](Index first, std::span<const Line<T>> lines) mutable {
            return visit(step, factor, first, lines, own, {solvers.data(), lines.size()});
          };
    };
    return 2 * sum_over_lines(step.side, &factor, cost, batch, execution, make_visitor);
  }

  std::pair<double, double> totals(const Execution& execution) override {
    const auto sum = [&](bool of_values) {
      return sum_over_lines(rows, nullptr, 16, 1, execution, [=] {
        return [=](Index, std::span<const Line<T>> lines) {
          const Line<T>& line = lines[0];
          if (of_values && line.weights)
            return std::transform_reduce(line.x, line.x + line.size, line.weights, 0.0);
          const T* const terms = of_values ? line.x : line.weights;
          return std::reduce(terms, terms + line.size, 0.0);
        };
      });
    };
    return {parts_ == 1 ? double(shape[rows]) * shape[columns] : sum(false), sum(true)};
  }

 private:
  // A solver's unknowns are u_k = own_k / scales_k.
  static double visit(const Step& step, const OtherFactor<T>& factor, Index first,
                      std::span<const Line<T>> lines, Matrix& own,
                      std::span<LineSolver<T>> solvers) {
    const Index count = Index(lines.size());
    for (Index n = 0; n < count; ++n) {
      solvers[n].take(lines[n]);
      for (Index k = 0; k < own.cols(); ++k)
        solvers[n].u[k] = T(own(first + n, k) / factor.scales[k]);
    }
    if (step.rule == Rule::multiply || step.rule == Rule::split)
      LineSolver<T>::split_gradients(solvers);
    double loss = 0;
    if (step.loss == Step::Loss::before)
      for (LineSolver<T>& solver : solvers) loss += solver.loss();
    for (Index n = 0; n < count; ++n)
      apply(step, factor, first + n, own.row(first + n), solvers[n]);
    if (step.loss != Step::Loss::after) return loss;
    LineSolver<T>::predict_all(solvers);
    for (LineSolver<T>& solver : solvers) loss += solver.loss();
    return loss;
  }

  static void apply(const Step& step, const OtherFactor<T>& factor, Index index, double* own,
                    LineSolver<T>& solver) {
    const std::vector<double>& scales = factor.scales;
    const Index rank = Index(scales.size());
    double* const first = step.parts ? (*step.parts)[0].row(index) : nullptr;
    double* const second = step.parts ? (*step.parts)[1].row(index) : nullptr;

    if (step.rule == Rule::descend) solver.descend(step.turn < 0 ? -1 : step.turn + index);
    if (step.rule == Rule::guess) solver.guess();
    if (step.rule == Rule::solve) solver.solve();
    if (step.rule == Rule::multiply) {
      for (Index k = 0; first && k < rank; ++k) {
        solver.numerator[k] += T(first[k] * scales[k]);
        solver.denominator[k] += T(second[k] * scales[k]);
      }
      solver.multiply(step.exponent);
    }
    if (step.rule == Rule::split) {
      for (Index k = 0; k < rank; ++k)
        first[k] = solver.numerator[k] / scales[k], second[k] = solver.denominator[k] / scales[k];
    } else if (step.rule == Rule::expand) {
      solver.expand();
      for (Index k = 0; k < rank; ++k) {
        first[k] = solver.gradient[k] / scales[k];
        for (Index j = 0; j < rank; ++j)
          second[k * rank + j] = solver.hessian[k * rank + j] / (scales[k] * scales[j]);
      }
    } else if (step.rule != Rule::keep) {
      // The partner of an empty component stays, if that costs nothing, so that it can return.
      const bool free = step.rule == Rule::descend && step.l1 == 0;
      for (Index k = step.frozen; k < rank; ++k)
        if (!(free && factor.totals[k] == 0 && (step.l2.empty() || step.l2[k] == 0)))
          own[k] = solver.u[k] * scales[k];
    }
  }

  const Lines<T>& lines(Side side, const Execution& execution) {
    if (sides_[side]) return *sides_[side];
    Lines<T> lines;
    lines.fields.emplace_back(observations_.values, scales_[0], side == columns);
    for (const Entries& weights : observations_.weights)
      lines.fields.emplace_back(weights, scales_[lines.fields.size()], side == columns);
    lines.longest = sparse_ ? line_step<T> : padded<T>(shape[1 - side]);
    const std::vector<Index>& starts = lines.fields[0].starts;
    for (Index i = 0; sparse_ && i < shape[side]; ++i)
      lines.longest = std::max(lines.longest, padded<T>(starts[i + 1] - starts[i]));

    const Index room = parts_ * lines.longest, group = 64, groups = ceil_div(shape[side], group);
    if (double(room) * shape[side] * sizeof(T) <= budget_ / 2) {
      lines.packed = Buffer<T>(room * shape[side]);
      const int threads = team_size(execution, groups, 16.0 * room * shape[side]);
      parallel_for(execution, groups, threads, [&](Index task, int) {
        const Index first = task * group;
        const FlushSubnormals flush;
        read(lines, side, first, std::min(group, shape[side] - first), &lines.packed[first * room]);
      });
    }
    return sides_[side].emplace(std::move(lines));
  }

  // Whole lines, each followed by its weights.
  void read(const Lines<T>& lines, Side side, Index first, Index count, T* out) const {
    const Index length = shape[1 - side], room = parts_ * lines.longest;
    for (Index part = 0; part < count * parts_; ++part) {
      T* const line = out + part * lines.longest;
      if (part % parts_ == 1 && lines.fields.size() == 1) std::fill_n(line, length, 1);
      std::fill(line + length, line + lines.longest, 0);
    }
    for (size_t i = 0; i < lines.fields.size(); ++i)
      lines.fields[i].read(first, {out + (i ? lines.longest : 0), count, length, room}, i > 1);
  }

  // A line of stored entries. `room` takes its values, its weights and its part of the factor.
  Line<T> gather(const Lines<T>& lines, Index index, const OtherFactor<T>* factor, T* room,
                 std::int32_t* indices) const {
    const Field<T>& x = lines.fields[0];
    const Index first = x.starts[index], count = x.starts[index + 1] - first;
    const Index size = padded<T>(count);
    for (Index part = 0; part < parts_; ++part) {
      T* const end = std::copy_n(&lines.fields[part].values[first], count, room + part * size);
      std::fill_n(end, size - count, 0);
    }
    Line<T> line{room, parts_ == 2 ? room + size : nullptr, size, {}, nullptr, parts_ == 1};
    if (!factor) return line;
    std::fill_n(std::copy_n(&x.indices[first], count, indices), size - count, factor->view.rows);
    kernels<LineKernels<T>>().gather(factor->view, indices, size, room + parts_ * size);
    line.g = {room + parts_ * size, factor->view.cols, size};
    return line;
  }

  // Adds up visit(first, lines), at most `batch` lines at a time. Each thread has its own visit =
  // make_visitor(). The groups of lines are fixed by the shape, so the thread count changes no bit.
  // `cost` is that of an entry.
  template <class MakeVisitor>
  double sum_over_lines(Side side, const OtherFactor<T>* factor, double cost, int batch,
                        const Execution& execution, const MakeVisitor& make_visitor) {
    const Lines<T>& all = lines(side, execution);
    const Index count = shape[side], room = parts_ * all.longest;
    const double length = sparse_ ? double(all.fields[0].values.size()) / count : all.longest;
    const double line_cost = cost * (length + 100);
    const Index group = Index(std::clamp(2e8 / line_cost, 1.0, 16.0));
    const Index gathered = factor ? padded<T>(factor->view.cols) * all.longest : 0;
    const Index scratch = sparse_ ? room + gathered : all.packed.size() ? 1 : group * room;

    struct Worker {
      decltype(make_visitor()) visit;
      Buffer<T> room;
      Buffer<std::int32_t> indices;
    };
    std::vector<double> sums(ceil_div(count, group));
    const int threads = team_size(execution, Index(sums.size()), line_cost * count);
    std::vector<std::unique_ptr<Worker>> workers(threads);
    parallel_for(execution, Index(sums.size()), threads, [&](Index task, int thread) {
      const FlushSubnormals flush;
      if (!workers[thread])
        workers[thread].reset(new Worker{make_visitor(), Buffer<T>(scratch),
                                         Buffer<std::int32_t>(sparse_ ? all.longest : 1)});
      Worker& worker = *workers[thread];
      const Index first = task * group, size = std::min(group, count - first);
      T* const block = all.packed.size() ? &all.packed[first * room] : worker.room.data();
      if (!sparse_ && !all.packed.size()) read(all, side, first, size, block);
      double sum = 0;
      Line<T> taken[line_batch];
      for (Index i = 0; i < size; ++i) {
        Line<T>& line = taken[i % batch] = {};
        if (sparse_) {
          line = gather(all, first + i, factor, block, worker.indices.data());
        } else {
          line.x = block + i * room, line.size = all.longest;
          if (parts_ == 2) line.weights = line.x + line.size;
          if (factor) line.g = factor->view.transposed();
        }
        if (factor) line.totals = factor->totals.data();
        if (i % batch + 1 == batch || i + 1 == size)
          sum += worker.visit(first + i - i % batch, {taken, size_t(i % batch + 1)});
      }
      sums[task] = sum;
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  const Observations observations_;
  const std::vector<double> scales_;  // Of the values, then of each factor of the weights.
  const bool sparse_;
  const Index parts_;  // Whether a line is values alone, or values and weights.
  const Index budget_;
  std::optional<Lines<T>> sides_[2];
};

}  // namespace

double Pass::loss_exponent() const { return beta * std::log2(scale) + std::log2(weight_scale); }

std::unique_ptr<Pass> Pass::on(const Observations& observations, bool repeated,
                               const Execution& execution) {
  const auto& [values, weights, beta, budget] = observations;
  require_that(std::abs(beta) <= 10, "beta must lie between -10 and 10");
  const double largest = checked_largest(values, execution);
  const std::array<Index, 2> shape = shape_of(values);
  const auto* sparse = std::get_if<Compressed>(&values);
  require_that(!sparse || sparse->background == 0, "the background of sparse values must be 0");

  std::vector<double> scales{unit_scale(largest)};
  for (const Entries& factor : weights) {
    require_that(shape_of(factor) == shape, "the weights must have the shape of X");
    scales.push_back(unit_scale(checked_largest(factor, execution)));
  }

  // Floats serve while the powers of the data stay in their range, and the loss does not cancel.
  bool single = !std::holds_alternative<View<const double>>(stored_values(values)) &&
                std::ranges::all_of(scales, [](double s) { return s > 0x1p-127 && s < 0x1p127; }) &&
                (beta == 0 || beta == 1 || (beta > 0.1 && beta <= 3 && std::abs(beta - 1) > 0.1));
  if (beta < 1) {
    const auto [least, positive] = least_values(values);
    const bool gaps = sparse && !stored_entries_suffice(observations) &&
                      double(sparse->indices.size()) < double(shape[0]) * shape[1];
    require_that(beta > 0 || (least > 0 && !gaps),
                 "When beta_loss <= 0 and X contains zeros, the solver may diverge. Please add "
                 "small values to X, mask the zeros, or use a positive beta_loss.");
    single = single && positive > 1e-14 * largest;
  }
  std::unique_ptr<Pass> pass;
  if (single)
    pass = std::make_unique<TypedPass<float>>(observations, scales, repeated);
  else
    pass = std::make_unique<TypedPass<double>>(observations, scales, repeated);
  pass->shape = shape, pass->beta = beta, pass->scale = scales[0];
  pass->weight_scale = std::reduce(scales.begin() + 1, scales.end(), 1.0, std::multiplies());
  return pass;
}

}  // namespace pynmf::weighted
