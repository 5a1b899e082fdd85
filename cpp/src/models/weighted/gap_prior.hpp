// The guess in the gaps, and its weights: see GapPrior.
#pragma once

#include "models/weighted/pass.hpp"

namespace pynmf::weighted {

struct Guessed {
  std::vector<double> profile;  // Of the GapPrior.
  // Each row's brightness, and the profile times unit_scale() of its largest entry. Their product
  // is in a pass's units.
  Guess guess;
};

// Under the profile of `penalty.gaps` or, for a `fit`, under that of this data. Empty if there is
// nothing to guess, as when a fit's gaps are only whole rows and columns.
Guessed guess_gaps(const Dataset& data, const Penalty& penalty, bool fit,
                   const Execution& execution);

// Whether a fit's passes go over the gaps. They do unless that would cost far more than the rest.
bool visits_gaps(const Dataset& data);

// The largest weight that an entry can have, in a pass's units.
double largest_weight(const Dataset& data);

// GapPrior::weight, or GapPrior::ridge unless the gaps are `visited`, for a largest weight of 1 and
// the squared loss. `unexplained` is the fit's loss over that of the guess, and `count` the sum of
// the weights.
double prior_weight(bool visited, double unexplained, double count, Index rank, const Guess& guess);

}  // namespace pynmf::weighted
