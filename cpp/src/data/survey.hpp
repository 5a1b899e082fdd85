#pragma once

#include "pynmf/view.hpp"

namespace pynmf {

// A stored entry takes about as long as this many dense ones.
constexpr double entry_cost = 12;

// Throws the error for a negative, infinite or NaN entry of X.
[[noreturn]] void reject_entry(double value, Index row, Index col);

}  // namespace pynmf
