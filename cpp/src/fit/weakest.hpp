#pragma once

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

namespace pynmf {

// The least of |w_k|^2 |h_k|^2 over the components in use, counting of each vector only what the
// others do not span. `a` and `b` are the factors' Gram matrices.
//
// One more component could explain at least `least`, so a weaker one is not part of the answer, and
// the result is no less than that.
double weakest_energy(const Matrix& a, const Matrix& b, double least, const Execution& execution);

// The E of the stopping rule, for the factor `own` along the shorter side of X and an objective J.
// `missed` is what one more component is known to explain, or 0.
//
// Components barely above the noise separate slowly, so E is up to 144 times smaller for them. A
// fit that explains over 96% of the variation is judged more loosely, unless it is `thorough`. Its
// weakest components are fine detail, which settles very slowly and barely changes the fit.
double stopping_energy(const Matrix& own, const Matrix& own_gram, const Matrix& other_gram,
                       double objective, Index shorter_side, bool thorough, double missed,
                       const Execution& execution);

}  // namespace pynmf
