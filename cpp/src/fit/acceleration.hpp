// The two momentum schemes of the solvers.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/sums.hpp"
#include "penalty/coefficient_step.hpp"
namespace pynmf {

// How far to extrapolate the factors before each iteration, as a share of their last change.
class Momentum {
 public:
  double value() const { return value_; }
  // After an extrapolated step that lowered J, and after one that did not.
  void grow() { value_ = std::min(cap_, value_ + 0.2 * (1 - value_)), cap_ += 0.05 * (1 - cap_); }
  void shrink() { cap_ = value_, value_ /= 1.5; }

 private:
  double value_ = 0.5, cap_ = 1;
};

// What to multiply one factor by, and divide the other by, given each one's l1 sum + l2 |.|^2.
// The step cannot pass the least of their penalties.
inline double balancing_scale(double own, double other) {
  return std::isnormal(other / own) ? std::pow(other / own, 0.25) : 1;
}

// How much lower a quadratic is at b than at a, from half its gradient at each. That does not
// cancel as its values would.
inline double decrease(const Matrix& a, const Matrix& slope_at_a, const Matrix& b,
                       const Matrix& slope_at_b, const Execution& execution) {
  return sum_of(a.size(), execution, [&](Index i) {
    return (a.data()[i] - b.data()[i]) * (slope_at_a.data()[i] + slope_at_b.data()[i]);
  });
}

// Lowers a quadratic in w by at most `rounds` calls of sweep(w), with momentum that restarts
// whenever it rises. slope(w) is half its gradient. It stops early at a gain that is_small().
template <class Sweep, class Slope, class IsSmall>
void accelerate_sweeps(Matrix& w, const Sweep& sweep, const Slope& slope, int rounds,
                       IsSmall is_small, const Execution& execution) {
  Matrix ahead = copied(w.view(), execution), slope_at_w = slope(w);
  for (int streak = 0; rounds-- > 0;) {
    sweep(ahead);
    Matrix slope_ahead = slope(ahead);
    const double gain = decrease(w, slope_at_w, ahead, slope_ahead, execution);
    if (gain > 0) {
      std::swap(w, ahead), std::swap(slope_at_w, slope_ahead);
      if (is_small(gain)) return;
      extrapolate(w, ahead, streak / (streak + 3.0), execution);
      ++streak;
    } else if (std::exchange(streak, 0) > 1) {
      ahead = copied(w.view(), execution);
    } else {
      return;
    }
  }
}

}  // namespace pynmf
