// encode() and reconstruction_error() with weights or a beta loss.
#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf::weighted {

// It returns `last`, which may be empty, if that is better.
Matrix least_loss(const Dataset& data, Reals basis, const Penalty& penalty, const Matrix& last,
                  const Execution& execution);
double root_of_loss(const Dataset& data, View<const double> coefficients, View<const double> basis,
                    const Execution& execution);

}  // namespace pynmf::weighted
