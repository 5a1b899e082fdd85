// The exact minimum for each line of a batch, by Newton's method. For kernel sources only.
#pragma once

#include "models/weighted/batch_steps.hpp"

namespace pynmf::PYNMF_ISA {

template <class T, bool Across>
class BatchNewton : public BatchSteps<T, Across> {
  using V = Vec<T>;
  using Steps = BatchSteps<T, Across>;
  using Mask = typename Steps::Mask;
  static constexpr T infinity = __builtin_inf();

 public:
  using Steps::Steps;
  using Steps::u, Steps::before, Steps::sums, Steps::hessian, Steps::free, Steps::listed,
      Steps::work, Steps::job_, Steps::batch_, Steps::rank_, Steps::all_, Steps::loss_,
      Steps::epsilon, Steps::scalars, Steps::evaluate, Steps::penalty, Steps::find_slopes,
      Steps::find_hessian, Steps::backtrack, Steps::descend, Steps::guess;

  // The minimum, from a start of its own.
  void solve() {
    if (job_.beta == 2 && rank_ <= cold_rank) {
      for (Index k = 0; k < rank_; ++k) u[k] = V{};
    } else {
      guess();
      if (rank_ == 1 && job_.l1[0] == 0 && job_.l2[0] == 0 && !job_.slopes.data)
        return;  // Its first step was exact.
      // The higher the rank, the more sweeps a Newton step is worth.
      for (Index sweep = 0; sweep < min(rank_ / 16, 3 + rank_ / 64); ++sweep)
        descend(all_, -1, false);
    }
    if (!one_by_one(job_)) return refine(all_);
    for (int lane = 0; lane < batch_.count; ++lane) {
      Mask line = {};
      line[lane] = -1;
      refine(line);
    }
  }

 private:
  // Newton's method.
  void refine(Mask lines) {
    // A step that gains this little leaves an error of about as much.
    constexpr T enough = sizeof(T) == 4 ? 1e-6 : 1e-13;
    const bool squares = job_.beta == 2;
    // Later steps free the variables that the first left out, and remove the Hessian's rounding.
    for (int step = 0; squares && step < (rank_ <= cold_rank ? 4 : 30) && any(lines); ++step) {
      evaluate(lines, Terms::slope, false);
      lines &= newton_step(lines, step ? all_ : Mask{}, step == 0) > enough;
    }
    if (squares) return;
    evaluate(lines, Terms::slope, true);
    V last = splat(infinity);
    Mask quick = all_;
    for (int step = 0; step < 60 && any(lines); ++step) {
      // Newton's steps are short where y is far too small. Those of a sweep are not.
      if (const Mask slow = lines & ~quick; any(slow)) {
        descend(slow, -1, false);
        evaluate(slow, Terms::slope, true);
      }
      const V gain = newton_step(lines, quick & (last < 100 * enough), step == 0);
      lines &= gain > enough;
      quick = gain < T(0.3) * last;
      last = gain;
    }
  }

  // A Newton step, from the gradient and the loss, which it keeps up to date unless beta is 2.
  // Returns the gain that it promised, as a share of the size of u: zero if the step failed, and
  // infinity if the model is out of range.
  V newton_step(Mask lines, Mask reuse_hessian, bool first) {
    const bool exact = job_.beta == 2;
    const V start = loss_ + penalty();
    find_slopes();
    for (Index k = 0; k < rank_ && !first; ++k) reuse_hessian &= (sums[1][k] >= 0) | free[k];
    Mask sound = lines;
    if (const Mask fresh = lines & ~reuse_hessian; any(fresh)) {
      for (Index k = 0; k < rank_; ++k)
        free[k] = (fresh & (exact && rank_ <= cold_rank ? all_ : (u[k] > 0) | (sums[1][k] < 0))) |
                  (first ? Mask{} : ~fresh & free[k]);
      if (!one_by_one(job_))
        find_hessian(fresh, first);
      else if constexpr (!Across)
        if (!find_model(fresh)) return splat(infinity);
    }
    for (Index k = 0; k < rank_; ++k) before[k] = u[k];
    V size = {}, gain = {};
    if (one_by_one(job_)) {
      minimize_model(size, gain);
    } else {
      for (Index k = 0; k < rank_; ++k) sound &= is_finite(hessian[symmetric(k, k)]) | ~free[k];
      for (int lane = 0; lane < batch_.count; lane += lanes<double>)
        minimize_models(sound, lane, size, gain);
    }
    if (!exact) {
      evaluate(sound, Terms::slope, true);
      gain = backtrack(sound, start + 4 * epsilon * (start + size), Terms::slope) ? V{} : gain;
    }
    return sound ? gain : splat(infinity);
  }

  // Moves the lines from lane `first` on, as many as a vector holds doubles, to the nonnegative
  // minimum of their quadratic models. Sets u'Hu in `size`, and in `gain` the decrease that the
  // slopes promise, as a share of it.
  void minimize_models(Mask lines, int first, V& size, V& gain) {
    using D = Vec<double>;
    using Part = Vec<T, lanes<double>>;
    const auto wide = [&](const V& values) {
      Part part;
      __builtin_memcpy(&part, reinterpret_cast<const T*>(&values) + first, sizeof part);
      return __builtin_convertvector(part, D);
    };
    const auto put = [&](V& out, D values) {
      const Part part = __builtin_convertvector(values, Part);
      __builtin_memcpy(scalars(&out) + first, &part, sizeof part);
    };
    // To a unit diagonal, with a ridge that outweighs its rounding.
    D *const scales = this->scales, *const gram = this->gram;
    Index n = 0;
    for (Index k = 0; k < rank_; ++k) {
      const auto used = wide((lines & free[k]) ? splat(T(1)) : V{}) > 0;
      const D curvature = (wide(hessian[symmetric(k, k)]) + job_.l2[k]) * (1 + 4.0 * epsilon);
      scales[n] = (used & (curvature > 0)) ? 1 / root(curvature) : D{};
      listed[n] = k, n += any(used);
    }
    if (n == 0) return;
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < i; ++j) {
        const D entry = wide(hessian[triangle(listed[i]) + listed[j]]) * scales[i] * scales[j];
        gram[i * n + j] = gram[j * n + i] = is_finite(entry) ? entry : D{};
      }
      gram[i * n + i] = splat(1.0);
    }
    pivoting::Problems<D> problems({gram, n, n}, this->nnls);
    for (Index i = 0; i < n; ++i)
      problems.x[i] = scales[i] > 0 ? wide(u[listed[i]]) / scales[i] : D{};
    D square = {}, decrease = {};
    for (Index i = 0; i < n; ++i) {
      const D product = pivoting::inner(gram + i * n, problems.x, n);
      square += product * problems.x[i];
      problems.b[i] = scales[i] > 0 ? product - wide(sums[1][listed[i]]) * scales[i] : D{};
    }
    problems.solve();
    for (Index i = 0; i < n; ++i) {
      const Index k = listed[i];
      V next = u[k];
      put(next, problems.x[i] * scales[i]);
      next = (lines & free[k]) ? next : u[k];
      decrease += wide(sums[1][k]) * wide(u[k] - next);
      u[k] = next;
    }
    put(size, square), put(gain, decrease > 0 ? min(decrease / square, splat(1.0)) : D{});
  }

  // Sets model_ to that of the one line in `lines`. Returns whether it is in range.
  bool find_model(Mask lines)
    requires(!Across)
  {
    for (lane_ = 0; !lines[lane_];) ++lane_;
    const auto share = [&](Index k) { return u[k][lane_] * job_.totals[k]; };
    Index count = 0;
    for (Index k = 0; k < rank_; ++k) {  // The largest come first.
      if (!free[k][lane_]) continue;
      Index i = count++;
      for (; i > 0 && share(listed[i - 1]) < share(k); --i) listed[i] = listed[i - 1];
      listed[i] = k;
    }
    model_ = LineModel(count, this->nnls);
    const auto add = [&](const Index* row, const Index* col, T entry) {
      const Index i = row - listed, j = col - listed;
      model_.gram(i)[j] = model_.gram(j)[i] += entry;
    };
    LineHessian<T, Across>::add_hessian(job_, batch_.lines[lane_], scalars(u) + lane_, listed,
                                        count, lines, add, work);
    for (Index i = 0; i < count; ++i) model_.gram(i)[i] += job_.l2[listed[i]];
    return model_.normalize(4.0 * epsilon);
  }

  // As minimize_models(), for model_.
  void minimize_model(V& size, V& gain) {
    for (Index i = 0; i < model_.size; ++i) {
      const double scale = model_.scales[i];
      model_.x[i] = scale > 0 ? u[listed[i]][lane_] / scale : 0;
      model_.slope[i] = scale > 0 ? sums[1][listed[i]][lane_] * scale : 0;
    }
    const double square = model_.minimize();
    double decrease = 0;
    for (Index i = 0; i < model_.size; ++i) {
      const Index k = listed[i];
      u[k][lane_] = T(model_.x[i] * model_.scales[i]);
      decrease += double(sums[1][k][lane_]) * (before[k][lane_] - u[k][lane_]);
    }
    size[lane_] = T(square), gain[lane_] = T(decrease > 0 ? min(decrease / square, 1.0) : 0);
  }

  LineModel model_;
  int lane_ = 0;  // Of that model.
};

}  // namespace pynmf::PYNMF_ISA
