// What every solver shares: the loop, the history of the objective J, and the stopping rule.
#pragma once

#include <cstdint>
#include <vector>

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// What an iteration reports. The fit has converged once J has changed, over the last `window`
/// iterations, by at most window * tol * reference.
struct Progress {
  double objective;  ///< J, in any unit that stays the same through the fit.
  double reference;  ///< In that unit.
  double tol;        ///< 0 never converges.
  Index window;
  bool stuck = false;  ///< No step could lower J, and the factors are as they were.
};

/// Give it a start, then call advance(). After an exception, give it a new start.
class IterativeSolver {
 public:
  IterativeSolver() = default;
  IterativeSolver(IterativeSolver&&) = default;
  virtual ~IterativeSolver() = default;

  /// Runs until convergence, for at most `iterations` more. Returns converged().
  bool advance(Index iterations, const Execution& execution = {});

  virtual double objective() const = 0;
  /// objective() after each iteration since the start.
  const std::vector<double>& history() const { return history_; }
  bool converged() const { return converged_; }

 protected:
  virtual Progress step(const Execution& execution) = 0;
  /// To be called at a new start.
  void restart() { history_.clear(), resume(); }
  /// To be called when J is redefined, so that its earlier values do not stop the fit.
  void resume() { recent_.clear(), converged_ = false; }

 private:
  std::vector<double> history_, recent_;
  bool converged_ = false;
};

/// A solver of X ~ WH.
class FactorSolver : public IterativeSolver {
 public:
  /// The default start. Seeds other than 0 give other starts.
  virtual void start(std::uint64_t seed = 0, const Execution& execution = {}) = 0;
  virtual void start_from(View<const double> coefficients, View<const double> basis,
                          const Execution& execution = {}) = 0;

  virtual Matrix coefficients() const = 0;  ///< W: frames x rank
  virtual Matrix basis() const = 0;         ///< H: rank x pixels
};

}  // namespace pynmf
#pragma GCC visibility pop
