// Products with dense data that has been checked, in its own precision. `scale` is unit_scale() of
// its maximum.
#pragma once

#include "pynmf/source.hpp"

namespace pynmf {

// scale basis X' (rank x frames).
Matrix project(const Data& data, double scale, View<const double> basis,
               const Execution& execution);
Matrix project(const Data& data, double scale, View<const float> basis, const Execution& execution);

// scale left X (rank x pixels).
Matrix left_product(View<const double> left, const Data& data, double scale,
                    const Execution& execution);

// |scale X|^2.
double squared_norm(const Data& data, double scale, const Execution& execution);

// |X - WH|, for factors of float or double.
template <class Factor>
double residual_norm(const Data& data, double scale, View<const Factor> coefficients,
                     View<const Factor> basis, const Execution& execution);

}  // namespace pynmf
