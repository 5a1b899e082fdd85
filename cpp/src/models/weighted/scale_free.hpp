// The penalties that no rescaling of the factors changes: a CoefficientPenalty, and
// weight * sum_k |h_k|^2 w_k' L w_k,  which couples the rows of W.
#pragma once

#include "models/weighted/pass.hpp"

namespace pynmf::weighted {

// The squared norm of each row.
std::vector<double> squared_lengths(const Matrix& factor);

// In the units of a pass.
class ScaleFreePenalty {
 public:
  ScaleFreePenalty(Pass& pass, const Penalty& penalty, const Execution& execution);

  bool smooths() const { return weight_ > 0; }
  bool active() const { return smooths() || extra_; }
  // The l2 on each h_k that bounds the penalty.
  std::vector<double> curvatures(const Matrix& w, const Matrix& h) const;
  // The l1 on each entry of W that bounds the CoefficientPenalty. Empty if there is none.
  Matrix slopes(const Matrix& w, const Matrix& h) const;
  double value(const Matrix& w, const Matrix& h) const;
  // What smoothing adds to the numerator and the denominator of W's multiplicative update.
  std::array<Matrix, 2> gradient_parts(const Matrix& w, const Matrix& h) const;

  // A Newton step on W, with at most `sweeps` over the components. Returns the loss afterwards.
  double descend(Matrix& w, const Matrix& h, int sweeps, const Execution& execution) const;
  // The best W, given the step that finds it without these penalties.
  Matrix solve(Step step, const Matrix& h, const Execution& execution) const;

 private:
  std::vector<double> energies(const Matrix& w) const;

  Pass& pass_;
  const Precision& precision_;
  const CoefficientPenalty* extra_;
  std::vector<double> sizes_;
  double weight_ = 0;
};

}  // namespace pynmf::weighted
