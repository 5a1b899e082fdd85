#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf {

// encode() under the squared loss, for arguments that have been checked. Under a precision matrix
// the solve is iterative, and starts from `last` if that is given and better.
Matrix least_squares(const Dataset& data, Reals basis, const Penalty& penalty, Method method,
                     const Matrix& last, const Execution& execution);

}  // namespace pynmf
