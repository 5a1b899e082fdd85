// The search between two clips whose first frames match, and whose last frames do.
#pragma once

#include <array>

#include "alignment/features.hpp"

namespace pynmf::alignment {

struct Pairing {
  // For each frame of a, the mean place in b of its matches; and for each frame of b, in a.
  std::array<std::vector<double>, 2> places;
};

Pairing pair_up(const Clip& a, const Clip& b, const Execution& execution);

}  // namespace pynmf::alignment
