// How well two clips match along a path.
#pragma once

#include "alignment/features.hpp"

namespace pynmf::alignment {

// From 0 to 1. `in_a` and `in_b` hold each clip's frame at each tick of a common clock.
double score_of(const Clip& a, std::span<const Index> in_a, const Clip& b,
                std::span<const Index> in_b, const Execution& execution);

}  // namespace pynmf::alignment
