// The alternating descent on one source, in the source's own units and orientation.
#pragma once

#include "fit/acceleration.hpp"

namespace pynmf {

// The Options of a Solver, converted to those units and that orientation.
struct Model {
  CoefficientStep coefficients;
  Shrinkage basis_shrinkage;
  Index frozen_basis;
  Method method;
  double tol;
  bool keeps_zeros = false;
  bool thorough =
      false;           // Whether its iterations are so cheap that even fine detail should settle.
  double missed = 0;   // What one more component would explain, beyond white noise, if it is known.
  bool rough = false;  // Whether this fit only starts another, so that rounding may end it.

  bool shrinks() const { return coefficients.shrinkage.active() || basis_shrinkage.active(); }
  // Whether J is blind to how scale is shared between the factors.
  bool invariant() const { return method != Method::published && !shrinks(); }
};

// The factors at one moment. H is diag(rescale) times the source's, and the sums are those of H.
struct Iterate {
  Matrix w;  // rank x frames
  Sums sums;
  std::vector<double> rescale;
  Matrix own_gram;  // W D W'
  double objective = 0;
};

class Descent final : public IterativeSolver {
 public:
  Descent(std::shared_ptr<Source> source, Model model)
      : source(std::move(source)), model(std::move(model)) {}

  // Starts afresh, from W and the H that the step makes.
  void start_with(Matrix w, BasisStep step, const Execution& execution);
  // Starts afresh from W, and solves for H.
  void start_from_coefficients(Matrix w, const Execution& execution);

  void set_coefficients(Matrix w, const Execution& execution);
  void update_coefficients(const Execution& execution);
  void update_basis(const Execution& execution);
  // Runs a pass that leaves the fit as it is.
  Sums probe(const BasisStep& step, const Execution& execution) {
    return ahead_ = {}, source->pass(step, execution);
  }
  void set_tol(double tol) { model.tol = tol, resume(); }
  void couple(Coupling coupling, const Execution& execution);
  Progress step(const Execution& execution) override;
  Progress progress(bool stuck) const;
  double weakest_component(const Execution& execution) const override;
  double weakest_energy(const Execution& execution) const;
  // Goes on in double precision, if J is all but lost in rounding, or if `anyway`.
  bool widen(bool anyway, const Execution& execution);
  bool doubts(double decrease, const Execution& execution) override;

  // Calls move(), which may start afresh. If J is then no lower, it undoes that and returns false.
  template <class Move>
  bool attempt(const Move& move) {
    Iterate before = current_;
    const Matrix basis = source->read_basis();
    move();
    if (current_.objective < before.objective) return true;
    source->write_basis(basis.view(), std::vector<double>(basis.rows(), 1));
    current_ = std::move(before), ahead_ = {};
    resume();
    return false;
  }

  const Iterate& current() const { return current_; }
  const std::vector<double>& frame_norms() const { return frame_norms_; }
  double objective() const override { return current_.objective; }
  std::vector<double> frame_errors(const Execution& execution) const;

  std::shared_ptr<Source> source;
  Model model;

 private:
  Matrix basis_gram(const Matrix& w, Matrix gram, const Execution& execution) const;
  BasisStep plan_basis(const Matrix& w, Matrix gram, const Execution& execution) const;
  void reseed_unused(BasisStep& step, const Execution& execution) const;
  // Returns what each row of W was multiplied by, to normalise H.
  std::vector<double> run_pass(Iterate& iterate, BasisStep step, const Execution& execution);
  void balance(Iterate& iterate, std::vector<double>& sizes, const Execution& execution) const;
  void step_coefficients(Iterate& iterate, const Execution& execution) const;
  void evaluate(Iterate& iterate, const Execution& execution) const;
  double rounding() const;

  Iterate current_;
  std::vector<double> frame_norms_;
  double squared_norm_ = 0;  // Of X.
  double uncancelled_ = 0;   // See rounding().
  double movement_ = 0;      // Of W in the last step, measured only where J is lost in rounding.

  Matrix ahead_;  // The extrapolated W, or empty.
  Momentum momentum_;
};

}  // namespace pynmf
