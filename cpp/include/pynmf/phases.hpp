// From the intensity of an expression to its phases.
#pragma once

#include <cstdint>
#include <vector>

#include "pynmf/runtime.hpp"
#include "pynmf/view.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

enum class Phase : std::uint8_t { neutral, onset, apex, offset };

/// The phase of each frame, given one column of intensities in any units, low where neutral.
///
/// Dynamic programming fits a curve that rises and falls in turn, and pays for each turn. Swings
/// smaller than `prominence` times the range are dropped. Each remaining rise is an onset, and
/// each fall an offset, from 10% to 90% of the way between the levels on either side of it.
/// Time and memory are linear in the number of frames.
std::vector<Phase> segment(View<const double> envelope, double prominence = 0.25,
                           const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
