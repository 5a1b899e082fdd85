// The penalty  weight * sum_k |h_k|^2 w_k' L w_k,  which couples the rows of W.
#pragma once

#include "models/weighted/pass.hpp"

namespace pynmf::weighted {

// The squared norm of each row.
std::vector<double> squared_lengths(const Matrix& factor);

// In the units of a pass.
class Smoothing {
 public:
  Smoothing(Pass& pass, const Penalty& penalty, const Execution& execution);

  bool active() const { return weight_ > 0; }
  // weight * w_k' L w_k, which is the penalty's l2 on h_k.
  std::vector<double> energies(const Matrix& w) const;
  double value(const Matrix& w, const Matrix& h) const;
  // What the penalty adds to the numerator and the denominator of W's multiplicative update.
  std::array<Matrix, 2> gradient_parts(const Matrix& w, const Matrix& h) const;

  // A Newton step on W, with at most `sweeps` over the components. Returns the loss afterwards.
  double descend(Matrix& w, const Matrix& h, int sweeps, const Execution& execution) const;
  // Repeats that to the minimum.
  void solve(Matrix& w, const Matrix& h, const Execution& execution) const;

 private:
  Pass& pass_;
  const Precision& precision_;
  double weight_ = 0;
};

}  // namespace pynmf::weighted
