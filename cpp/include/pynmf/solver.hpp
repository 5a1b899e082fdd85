// What every solver shares: the loop, the history of the objective J, and the stopping rule.
#pragma once

#include <cstdint>
#include <vector>

#include "pynmf/penalty.hpp"
#include "pynmf/runtime.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// What an iteration reports.
struct Progress {
  double objective;    ///< J, in any unit that stays the same through the fit.
  double tol;          ///< 0 never converges.
  Index window;        ///< How many iterations the decrease of J is averaged over.
  bool stuck = false;  ///< No step could lower J, and the factors are as they were.
  double floor = 0;    ///< A J this small counts as an exact fit.
};

/// A fit has converged once J falls, in an iteration, by at most tol * min(50 E, J + E, 25 J),
/// where E is what the weakest component explains. J alone may be mostly noise that no fit removes.
///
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
  /// E, in the unit of Progress.
  virtual double weakest_component(const Execution& execution) const = 0;
  /// Called before the fit converges. Returns true to go on, because rounding could have hidden a
  /// decrease of this size. The solver may raise its precision first.
  virtual bool doubts(double /*decrease*/, const Execution&) { return false; }
  /// To be called at a new start.
  void restart() { history_.clear(), resume(); }
  /// To be called when J is redefined, so that its earlier values do not stop the fit.
  void resume() { recent_.clear(), weakest_ = 0, converged_ = false; }

 private:
  std::vector<double> history_, recent_;
  double weakest_ = 0;  // As last measured.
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
  virtual GapPrior gap_prior() const { return {}; }
};

}  // namespace pynmf
#pragma GCC visibility pop
