#include "pynmf/solver.hpp"

#include <algorithm>
#include <cmath>

namespace pynmf {

bool IterativeSolver::advance(Index iterations, const Execution& execution) {
  for (; iterations > 0 && !converged_; --iterations) {
    execution.poll();
    const Progress now = step(execution);
    recent_.push_back(now.objective);
    const double size = std::max(now.objective, now.floor);
    const auto negligible = [&](double weakest) {
      return now.window * now.tol * std::min({50 * weakest, size + weakest, 25 * size});
    };
    double decrease = HUGE_VAL;
    if (std::ssize(recent_) > now.window) {
      decrease = std::abs(recent_.end()[-1 - now.window] - now.objective);
      // A fit that is speeding up is leaving a plateau.
      if (now.window * (recent_.end()[-2] - now.objective) > decrease) decrease *= 10;
    }
    if (now.stuck || now.objective <= 0) decrease = 0;

    // E changes slowly, so it is measured again only when the fit is near its end.
    if (now.tol > 0 && decrease <= negligible(weakest_ > 0 ? 2 * weakest_ : HUGE_VAL)) {
      weakest_ = weakest_component(execution);
      converged_ = decrease <= negligible(weakest_);
    }
    if (converged_ && doubts(negligible(weakest_), execution)) {
      resume();
      for (double& earlier : history_) earlier = std::max(earlier, objective());  // It was rounded.
    }
    converged_ |= now.stuck && now.tol == 0;
    if (!(now.stuck && converged_) || history_.empty()) history_.push_back(objective());
  }
  return converged_;
}

}  // namespace pynmf
