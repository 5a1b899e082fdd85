#include "pynmf/solver.hpp"

#include <cmath>

namespace pynmf {

bool IterativeSolver::advance(Index iterations, const Execution& execution) {
  for (; iterations > 0 && !converged_; --iterations) {
    execution.poll();
    const auto [value, reference, tol, window, stuck] = step(execution);
    if (!stuck || history_.empty()) history_.push_back(objective());
    recent_.push_back(value);
    const bool settled = std::ssize(recent_) > window &&
                         std::abs(recent_.end()[-1 - window] - value) <= window * tol * reference;
    converged_ = stuck || (tol > 0 && (settled || value <= 0));
  }
  return converged_;
}

}  // namespace pynmf
