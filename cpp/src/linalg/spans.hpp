// Orthonormal bases, as rows.
#pragma once

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

namespace pynmf {

// Keeps the span of the first k rows, for each k. A row with nothing left becomes zero.
void orthonormalize(Matrix& rows, const Execution& execution);

// The leading eigenvectors of a Gram matrix.
Matrix eigenvectors(Matrix gram, Index count, const Execution& execution);

}  // namespace pynmf
