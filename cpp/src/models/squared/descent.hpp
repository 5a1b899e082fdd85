// The alternating descent on one source, in the source's own units and orientation.
#pragma once

#include "fit/acceleration.hpp"
#include "penalty/coefficient_step.hpp"

namespace pynmf {

// The Options of a Solver, converted to those units and that orientation.
struct Model {
  CoefficientStep coefficients;
  Shrinkage basis_shrinkage;
  Index frozen_basis;
  Method method;
  double tol;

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
  void couple(Coupling coupling, const Execution& execution);
  Progress step(const Execution& execution) override;

  const Iterate& current() const { return current_; }
  const std::vector<double>& frame_norms() const { return frame_norms_; }
  double objective() const override { return current_.objective; }
  std::vector<double> frame_errors(const Execution& execution) const;

  const std::shared_ptr<Source> source;
  Model model;

 private:
  Matrix basis_gram(const Matrix& w, Matrix gram, const Execution& execution) const;
  BasisStep plan_basis(const Matrix& w, Matrix gram) const;
  void reseed_unused(BasisStep& step, const Execution& execution) const;
  // Returns what each row of W was multiplied by, to normalise H.
  std::vector<double> run_pass(Iterate& iterate, BasisStep step, const Execution& execution);
  void step_coefficients(Iterate& iterate, const Execution& execution) const;
  void evaluate(Iterate& iterate, const Execution& execution) const;
  Progress progress(bool stuck) const;

  Iterate current_;
  std::vector<double> frame_norms_;
  double typical_norm_ = 0;  // The median of frame_norms_.

  Matrix ahead_;  // The extrapolated W, or empty.
  Momentum momentum_;
};

// Gives the descent its default start.
void start_from_distinct_frames(Descent& descent, Index rank, std::uint64_t seed,
                                const Execution& execution);

}  // namespace pynmf
