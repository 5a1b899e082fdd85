// Moves that replace whole components, which descent cannot do.
#pragma once

#include "models/squared/descent.hpp"

namespace pynmf {

// Starts afresh with only `rank` components. One by one, it drops that which the others replace
// best.
void prune(Descent& descent, Index rank, const Execution& execution);

// While the residual holds clearly more than the weakest component does, tries to exchange the two.
// Returns how much more that is than white noise would hold, or 0 if too little is left to look.
double exchange_components(Descent& descent, const Execution& execution);

// Under shrinkage a component can cost more than it explains. Zeroes such ones, the weakest first.
void drop_components(Descent& descent, const Execution& execution);

}  // namespace pynmf
