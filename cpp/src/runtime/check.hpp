#pragma once

#include <stdexcept>

namespace pynmf {

inline void require_that(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace pynmf
