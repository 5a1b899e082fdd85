// A pass and the penalty in its units, in which each factor carries the root of the data's scale.
#pragma once

#include "models/weighted/scale_free.hpp"

namespace pynmf::weighted {

using Factors = std::array<Matrix, 2>;  // By side.

// value * 2^exponent, where the power alone may be out of range.
double shifted(double value, double exponent);

class Problem {
 public:
  Problem(const Dataset& data, const Penalty& penalty, Index rank, bool repeated,
          const Execution& execution);

  // A caller's W (frames x rank) or H (rank x pixels), checked and converted.
  Matrix taken(View<const double> factor, Side side) const;
  // With the side's shrinkage.
  Step step(Rule rule, Side side) const;
  double loss(Factors& factors, const Execution& execution) const;
  double penalty(const Factors& factors) const;
  // What to multiply each w_k by, and divide each h_k by, for less shrinkage at the same loss.
  // Block steps would find that balance only slowly.
  std::vector<double> balance(const Factors& factors, Index fixed) const;
  bool shrinks() const { return shrinkage[rows].active() || shrinkage[columns].active(); }

  const std::unique_ptr<Pass> pass;
  const ScaleFreePenalty scale_free;
  const Index rank;
  const double root;
  const std::array<Shrinkage, 2> shrinkage;

 private:
  Shrinkage converted(Shrinkage given) const;
};

}  // namespace pynmf::weighted
