// The update rules, on all lines of a batch at once. For kernel sources only.
#pragma once

#include "fit/update_rules.hpp"
#include "models/weighted/batch_memory.hpp"
#include "models/weighted/line_hessian.hpp"
#include "models/weighted/line_sweep.hpp"

namespace pynmf::PYNMF_ISA {

using weighted::Batch;

// A mask says which lines a step is for.
template <class T, bool Across>
struct BatchSteps : BatchMemory<T> {
  using V = Vec<T>;
  using Memory = BatchMemory<T>;
  using Mask = typename Memory::Mask;
  using Lines = LineKernels<T, Across>;
  using Hessian = LineHessian<T, Across>;
  using Memory::u, Memory::before, Memory::l1, Memory::sums, Memory::hessian, Memory::free,
      Memory::listed, Memory::work;
  static constexpr T epsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;

  BatchSteps(const Job<T>& job, const Batch<T>& batch, char* memory)
      : Memory(job, memory), job_(job), batch_(batch), rank_(job.rank) {
    for (int lane = 0; lane < lanes<T>; ++lane) all_[lane] = lane;
    all_ = all_ < batch.count;
    for (Index k = 0; k < rank_; ++k)
      l1[k] = job.l1[k] + (job.slopes.data ? read(job.slopes, k, job.scales[k]) : V{});
  }

  // The batch's columns of a row, times `scale`.
  PYNMF_INLINE V read(View<const double> matrix, Index row, double scale) const {
    const double* const from = matrix.data + row * matrix.row_stride + batch_.first;
    T values[lanes<T>] = {};
    if (batch_.count == lanes<T>)
      for (int lane = 0; lane < lanes<T>; ++lane) values[lane] = T(scale * from[lane]);
    else
      for (int lane = 0; lane < batch_.count; ++lane) values[lane] = T(scale * from[lane]);
    return load(values);
  }

  PYNMF_INLINE void write(View<double> matrix, Index row, V values, double scale) const {
    double* const to = matrix.data + row * matrix.row_stride + batch_.first;
    if (batch_.count == lanes<T>) {
      const auto wide = __builtin_convertvector(values, Vec<double, lanes<T>>) * scale;
      __builtin_memcpy(to, &wide, sizeof wide);
    } else {
      for (int lane = 0; lane < batch_.count; ++lane) to[lane] = scale * values[lane];
    }
  }

  PYNMF_INLINE static T* scalars(V* vectors) { return reinterpret_cast<T*>(vectors); }

  // Calls visit(lane) for each line, or once for lines that lie across.
  template <class Visit>
  PYNMF_INLINE void for_lines(Mask lines, const Visit& visit) const {
    for (int lane = 0; lane < (Across ? 1 : batch_.count); ++lane)
      if (Across || lines[lane]) visit(lane);
  }

  // Sets `sums` from the terms, and loss_ on request.
  void evaluate(Mask lines, Terms terms, bool measure) {
    int chosen[lanes<T>], count = 0, done = 0;
    for_lines(lines, [&](int lane) { chosen[count++] = lane; });
    T *const out[] = {scalars(sums[0]), scalars(sums[1])}, *const loss =
                                                               measure ? scalars(&loss_) : nullptr;
    if constexpr (!Across && lanes<T> >= lines_at_once) {
      for (; !job_.sparse && done + lines_at_once <= count; done += lines_at_once)
        Lines::template evaluate<lines_at_once>(job_, batch_.lines, chosen + done, scalars(u),
                                                terms, out, loss, work);
    }
    for (; done < count; ++done)
      Lines::template evaluate<1>(job_, batch_.lines, chosen + done, scalars(u), terms, out, loss,
                                  work);
  }

  void split(bool measure) {
    evaluate(all_, Terms::parts, measure);
    if (!plain_kl(job_, batch_.lines[0])) return;
    for (Index k = 0; k < rank_; ++k) sums[1][k] = splat(job_.totals[k]);
  }

  // Half the penalty.
  V penalty() const {
    V sum = {};
    for (Index k = job_.frozen; k < rank_; ++k) sum += u[k] * (l1[k] + T(0.5) * job_.l2[k] * u[k]);
    return sum;
  }

  void find_slopes() {
    for (Index k = 0; k < rank_; ++k) sums[1][k] = sums[0][k] + l1[k] + job_.l2[k] * u[k];
  }

  // Other lines keep theirs, unless this is the `first`.
  void find_hessian(Mask lines, bool first) {
    for (Index i = 0; i < triangle(rank_); ++i) hessian[i] = first ? V{} : lines ? V{} : hessian[i];
    for_lines(lines, [&](int lane) {
      Index count = 0;
      for (Index k = 0; k < rank_; count += Across || free[k][lane], ++k) listed[count] = k;
      const auto add = [own = scalars(hessian) + lane](const Index* row, const Index* col,
                                                       auto entry) {
        Lines::at(own, triangle(*row) + *col) += entry;
      };
      Hessian::add_hessian(job_, batch_.lines[lane], scalars(u) + lane, listed, count, lines, add,
                           work);
    });
  }

  void expand() {
    for (Index k = 0; k < rank_; ++k) free[k] = all_;
    find_hessian(all_, true);
  }

  void multiply() {
    const T exponent = job_.exponent;
    for (Index k = job_.frozen; k < rank_; ++k) {
      for (int part = 0; job_.parts[0].data && part < 2; ++part)
        sums[part][k] += read(job_.parts[part], k, job_.scales[k]);
      const V below = sums[1][k] + max(l1[k], V{}) + job_.l2[k] * u[k];
      V ratio = below > 0 ? (sums[0][k] - min(l1[k], V{})) / below : V{};
      if (exponent == T(0.5))
        ratio = root(ratio);
      else if (exponent != 1)
        ratio = ratio > 0 ? exponential<T>(exponent * logarithm<T>(ratio)) : V{};
      // As without weights, the squared loss lets an entry leave zero.
      const V next = ratio * (job_.beta == 2 ? lifted(u[k], 1 - ratio, splat(job_.sigma)) : u[k]);
      u[k] = is_finite(next) ? next : u[k];
    }
  }

  void descend_on_hessian() {
    evaluate(all_, Terms::slope, false);
    find_slopes();
    expand();
    V *const inverses = sums[0], *const slopes = sums[1];
    for (Index k = 0; k < rank_; ++k) {
      const V curvature = hessian[symmetric(k, k)] += job_.l2[k];
      inverses[k] = curvature > 0 ? 1 / curvature : V{};
    }
    for (int sweep = 0; sweep < 4; ++sweep) {
      for (Index k = job_.frozen; k < rank_; ++k) {
        const V next = inverses[k] > 0 ? max(u[k] - slopes[k] * inverses[k], V{}) : V{};
        const V change = next - u[k];
        u[k] = next;
        for (Index j = 0; j < rank_; ++j) slopes[j] += change * hessian[symmetric(k, j)];
      }
    }
  }

  // Moves u back towards `before` until the objective is at most `limit`, keeping loss_ and the
  // terms up to date. Returns the lines that had to go all the way.
  Mask backtrack(Mask lines, V limit, Terms terms) {
    for (int trial = 0;; ++trial) {
      lines &= ~(loss_ + penalty() <= limit);
      if (!any(lines)) return lines;
      const T share = trial < 4 ? 0.5 : 0.1;
      for (Index k = 0; k < rank_; ++k)
        u[k] = lines ? (trial < 11 ? before[k] + share * (u[k] - before[k]) : before[k]) : u[k];
      evaluate(lines, terms, true);
      if (trial == 11) return lines;
    }
  }

  // Coordinate descent, which never raises the objective. Under beta 2 it is for all lines.
  void descend(Mask lines, Index turn, bool measure) {
    if (job_.beta == 2 && rank_ <= small_rank) {
      descend_on_hessian();
      if (measure) evaluate(all_, Terms::none, true);
      return;
    }
    const bool safe = job_.beta == 1 || job_.beta == 2;
    const V penalty_before = safe ? V{} : penalty();
    V loss_before = {};
    for (Index k = 0; k < rank_; ++k) before[k] = u[k];
    for_lines(lines, [&](int lane) {
      LineSweep<T, Across>::sweep(job_, batch_.lines[lane],
                                  turn < 0 ? turn : turn + batch_.first + lane, scalars(u) + lane,
                                  scalars(l1) + lane, safe ? nullptr : scalars(&loss_before) + lane,
                                  safe && !measure ? nullptr : scalars(&loss_) + lane, work);
    });
    for (Index k = 0; Across && k < rank_; ++k) u[k] = lines ? u[k] : before[k];
    if (safe) return;
    // No shorter step mends a rise that is only rounding.
    const V start = loss_before + penalty_before, rise = loss_ + penalty() - start;
    const Mask stay = lines & (rise > 0) & (rise < 32 * epsilon * start);
    for (Index k = 0; k < rank_; ++k) u[k] = stay ? before[k] : u[k];
    loss_ = stay ? loss_before : loss_;
    backtrack(lines & ~stay, start, Terms::none);
  }

  // A few sweeps, from a start of its own.
  void guess() {
    for (Index k = 0; k < rank_; ++k) u[k] = splat(T(1));
    split(false);
    for (Index k = 0; k < rank_; ++k) u[k] = sums[1][k] > 0 ? sums[0][k] / sums[1][k] : V{};
    for (int sweep = 0; sweep < 2 && rank_ > 1; ++sweep) descend(all_, -1, false);
  }

  const Job<T>& job_;
  const Batch<T>& batch_;
  const Index rank_;
  Mask all_;
  V loss_ = {};  // Half of each line's.
};

}  // namespace pynmf::PYNMF_ISA
