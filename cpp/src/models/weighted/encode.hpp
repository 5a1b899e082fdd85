// encode() and reconstruction_error() with weights or a beta loss.
#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf::weighted {

Matrix least_loss(const Dataset& data, Reals basis, const Penalty& penalty,
                  const Execution& execution);
double root_of_loss(const Dataset& data, View<const double> coefficients, View<const double> basis,
                    const Execution& execution);

}  // namespace pynmf::weighted
