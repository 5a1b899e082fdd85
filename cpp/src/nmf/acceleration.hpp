// The two momentum schemes of the solvers.
#pragma once

#include <algorithm>
#include <utility>

#include "linalg/sums.hpp"
#include "nmf/coefficient_step.hpp"

namespace pynmf {

// How far to extrapolate the factors between iterations (Ang and Gillis 2019).
class Momentum {
 public:
  double value() const { return value_; }
  // After an extrapolated step that lowered J, and after one that did not.
  void grow() { value_ = std::min(cap_, 1.05 * value_), cap_ = std::min(1.0, 1.01 * cap_); }
  void shrink() { cap_ = value_, value_ /= 1.5; }

 private:
  double value_ = 0.5, cap_ = 1;
};

// Lowers a quadratic in w by at most `rounds` calls of sweep(w), with momentum that restarts
// whenever it rises. slope(w) is half its gradient. It stops when a sweep gains less than
// `tolerance` of what all have gained, or of `ceiling`.
template <class Sweep, class Slope>
void accelerate_sweeps(Matrix& w, const Sweep& sweep, const Slope& slope, int rounds,
                       double tolerance, double ceiling) {
  Matrix ahead = w, slope_at_w = slope(w);
  double gained = 0;
  for (int streak = 0; rounds-- > 0;) {
    sweep(ahead);
    Matrix slope_ahead = slope(ahead);
    // The fall is the step times the mean gradient, which does not cancel as J itself would.
    const double gain = sum_of(w.size(), [&](Index i) {
      return (w.data()[i] - ahead.data()[i]) * (slope_at_w.data()[i] + slope_ahead.data()[i]);
    });
    if (gain > 0) {
      std::swap(w, ahead), std::swap(slope_at_w, slope_ahead);
      if (gain < tolerance * std::min(gained += gain, ceiling)) return;
      extrapolate(w, ahead, streak / (streak + 3.0));
      ++streak;
    } else if (std::exchange(streak, 0) > 1) {
      ahead = w;
    } else {
      return;
    }
  }
}

}  // namespace pynmf
