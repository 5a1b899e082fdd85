#pragma once

#include <array>

#include "pynmf/nmf.hpp"

namespace pynmf::weighted {

// W and H for Solver::start_near(), from short fits by the much quicker squared-loss solver.
std::array<Matrix, 2> rough_factors(const Dataset& data, Index rank, std::uint64_t seed,
                                    const Execution& execution);

}  // namespace pynmf::weighted
