// Coordinate descent on a line. For kernel sources only.
#pragma once

#include "models/weighted/line_kernels.hpp"

namespace pynmf::PYNMF_ISA {

template <class T, bool Across>
struct LineSweep : LineKernels<T, Across> {
  using V = Vec<T>;
  using Lines = LineKernels<T, Across>;
  using Value = typename Lines::Value;
  using Lines::at, Lines::by_line, Lines::entries, Lines::line_loss, Lines::predict_line;

  // The change of each coordinate reaches y in the loop of the next. `x` is times the weights.
  template <bool Weighted>
  static void sweep_kullback_leibler(const Job<T>& job, const Line<T> line, Index turn, T* u, T* l1,
                                     V* y) {
    const Index size = line.size / lanes<T>;
    const T* previous = line.g;
    Value change = {}, phase = T(turn % 3) - Value{};  // Each line has its own turn.
    if constexpr (Across)
      for (int lane = 0; lane < lanes<T> && turn >= 0; ++lane) phase[lane] = (turn + lane) % 3;
    const auto moved = [&](Index v) __attribute__((always_inline)) {
      return y[v] = at_least(y[v] + change * entries(previous, v), least_prediction<T>);
    };
    for (Index k = job.frozen; k < job.rank; ++k) {
      const Value now = at(u, k);
      const auto waits = (now == 0) & (phase >= 0) & (phase != T((3 - k % 3) % 3));
      if constexpr (!Across)
        if (waits) continue;
      const T* const row = line.g + k * line.stride;
      V gain = {}, bend = {}, cost = {};
      for (Index v = 0; v < size; ++v) {
        const V g = entries(row, v), share = g * reciprocal<T, sizeof(T) == 4 ? 14 : 28>(moved(v)),
                part = share * load(line.x + v * lanes<T>);
        gain += part;
        bend += part * share;
        if constexpr (Weighted) cost += g * load(line.weights + v * lanes<T>);
      }
      const Value linear = (Weighted ? by_line(cost) : job.totals[k] - Value{}) + at(l1, k);
      const Value next = kullback_leibler_step(now, by_line(gain), by_line(bend),
                                               linear + job.l2[k] * now, job.l2[k]);
      change = (at(u, k) = (is_finite(next) & !waits) ? next : now) - now;
      previous = row;
    }
    for (Index v = 0; v < size; ++v) moved(v);
  }

  static void sweep_squares(const Job<T>& job, const Line<T> line, T* u, T* l1, V* residual) {
    const T* previous = line.g;
    Value change = {};
    for (Index k = job.frozen; k < job.rank; ++k) {
      const T* const row = line.g + k * line.stride;
      V slope = {}, bend = {};
      for (Index v = 0; v < line.size / lanes<T>; ++v) {
        const V rest = residual[v] += change * entries(previous, v);
        const V g = entries(row, v), weighted = g * load(line.weights + v * lanes<T>);
        slope += weighted * rest;
        bend += weighted * g;
      }
      const Value now = at(u, k), curvature = by_line(bend) + job.l2[k];
      const Value gradient = by_line(slope) + at(l1, k) + job.l2[k] * now;
      change =
          (at(u, k) = curvature > 0 ? max(now - gradient / curvature, Value{}) : Value{}) - now;
      previous = row;
    }
  }

  // One step in each coordinate, and half the loss `before` and `after` it, if those are given.
  // Under beta 1 and 2 no step raises the objective. Under others they lower one of those two
  // losses, weighted to have the same slope, so u moves in a direction of descent.
  static void sweep(const Job<T>& job, const Line<T>& line, Index turn, T* u, T* l1, T* before,
                    T* after, const LineWork<T>& work) {
    const T beta = job.beta;
    V* const y = work.y;
    predict_line(job, line, u, work);
    if (before) at(before, 0) = line_loss(job, line, u, work);
    if (plain_kl(job, line)) {
      sweep_kullback_leibler<false>(job, line, turn, u, l1, y);
    } else {
      const Index size = line.size / lanes<T>;
      V *const weights = work.terms, *const weighted = weights + size;
      for (Index v = 0; v < size; ++v) {
        const V x = load(line.x + v * lanes<T>);
        weights[v] = power_below(y[v], beta < 2 ? beta : beta - 1);
        if (line.weights) weights[v] *= weights_of(line, v * lanes<T>);
        beta < 2 ? weighted[v] = weights[v] * x : y[v] -= x;
      }
      Line<T> local = line;
      local.weights = reinterpret_cast<T*>(weights), local.x = reinterpret_cast<T*>(weighted);
      beta < 2 ? sweep_kullback_leibler<true>(job, local, turn, u, l1, y)
               : sweep_squares(job, local, u, l1, y);
    }
    if (!after) return;
    if (beta != 1) predict_line(job, line, u, work);
    at(after, 0) = line_loss(job, line, u, work);
  }
};

}  // namespace pynmf::PYNMF_ISA
