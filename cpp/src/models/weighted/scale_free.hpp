// The penalties that no rescaling of the factors changes: a CoefficientPenalty, the ridge of a
// GapPrior, and  weight * sum_k |h_k|^2 w_k' L w_k,  which couples the rows of W.
#pragma once

#include "models/weighted/pass.hpp"

namespace pynmf::weighted {

// The squared norm of each row.
std::vector<double> squared_lengths(const Matrix& factor);

// In the units of a pass.
class ScaleFreePenalty {
 public:
  ScaleFreePenalty(Pass& pass, const Penalty& penalty, const Guess& guess,
                   const Execution& execution);

  bool smooths() const { return weight_ > 0; }
  bool active() const { return smooths() || extra_ || ridge > 0; }

  // The penalty is at most 2 <slopes, F> + sum_k curvatures_k |F_k|^2 plus a constant, for a side's
  // factor F, and equals that at the given factors. On the rows this leaves out smoothing.
  struct Bound {
    std::vector<double> curvatures;
    Matrix slopes;  // Empty stands for zeros.
  };
  Bound bound(Side side, const Matrix& w, const Matrix& h) const;
  // Where the ridge draws |h_k| w_tk, as a multiple of row t's brightness.
  std::vector<double> centers(const Matrix& w, const Matrix& h) const;
  double value(const Matrix& w, const Matrix& h) const;
  // What smoothing adds to the numerator and the denominator of W's multiplicative update.
  std::array<Matrix, 2> gradient_parts(const Matrix& w, const Matrix& h) const;

  // A Newton step on W, with at most `sweeps` over the components. Returns the loss afterwards.
  double descend(Matrix& w, const Matrix& h, int sweeps, const Execution& execution) const;
  // The best W, given the step that finds it without these penalties.
  Matrix solve(Step step, const Matrix& h, const Execution& execution) const;

  double ridge = 0;
  std::vector<double> fixed_centers;  // If there are any, centers() returns them.

 private:
  void add_ridge(Bound& bound, Side side, const Matrix& w, const Matrix& h) const;
  std::vector<double> energies(const Matrix& w) const;

  Pass& pass_;
  const Precision& precision_;
  const Guess& guess_;
  const CoefficientPenalty* extra_;
  std::vector<double> sizes_;
  double weight_ = 0;
};

}  // namespace pynmf::weighted
