#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf {

// encode() under the squared loss, for arguments that have been checked.
Matrix least_squares(const Dataset& data, Reals basis, const Penalty& penalty, Method method,
                     const Execution& execution);

}  // namespace pynmf
