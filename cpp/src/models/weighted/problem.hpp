// A pass and the penalty in its units, in which each factor carries the root of the data's scale.
#pragma once

#include "models/weighted/scale_free.hpp"

namespace pynmf::weighted {

using Factors = std::array<Matrix, 2>;  // By side.

// value * 2^exponent, where the power alone may be out of range.
double shifted(double value, double exponent);

class Problem {
 public:
  Problem(const Dataset& data, const Penalty& penalty, Pass::Settings settings, Guess guess,
          bool visits_gaps, const Execution& execution);

  // A caller's W (frames x rank) or H (rank x pixels), checked and converted.
  Matrix taken(View<const double> factor, Side side) const;
  // With the side's shrinkage.
  Step step(Rule rule, Side side) const;
  double loss(Factors& factors, const Execution& execution) const;
  double penalty(const Factors& factors) const;
  // What to multiply each w_k by, and divide each h_k by, for less shrinkage at the same loss.
  // Block steps would find that balance only slowly.
  std::vector<double> balance(const Factors& factors, Index fixed) const;
  // Whether the pass is in single precision, and the loss so small that its steps are too coarse.
  bool is_too_coarse(const Factors& factors, double loss) const;
  // For the stopping rule, in the units of the loss.
  double weakest_component(const Factors& factors, double objective,
                           const Execution& execution) const;
  // Converts the weights of a prior from the caller's units, or to them.
  void set_prior(const GapPrior& prior);
  GapPrior prior(std::vector<double> profile, const Factors& factors) const;
  bool shrinks() const { return shrinkage[rows].active() || shrinkage[columns].active(); }

  const Guess guess;
  const std::unique_ptr<Pass> pass;
  ScaleFreePenalty scale_free;
  const Index rank;
  const double root;
  const std::array<Shrinkage, 2> shrinkage;
  const double count;  // The sum of the weights.

 private:
  Shrinkage converted(Shrinkage given) const;
};

}  // namespace pynmf::weighted
