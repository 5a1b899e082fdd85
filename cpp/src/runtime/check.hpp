#pragma once

#include <cmath>
#include <stdexcept>

namespace pynmf {

inline void require_that(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline bool nonnegative(double value) { return value >= 0 && std::isfinite(value); }

}  // namespace pynmf
