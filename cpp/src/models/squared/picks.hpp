#pragma once

#include "models/squared/descent.hpp"

namespace pynmf {

// Starts from the most distinct frames. Seeds other than 0 draw them at random.
void start_from_picks(Descent& descent, Index rank, std::uint64_t seed, const Execution& execution);

}  // namespace pynmf
