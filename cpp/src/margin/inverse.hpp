// Inverses of large matrices. Unlike LAPACK's, they can be cancelled, and give the same bits on any
// number of threads.
#pragma once

#include "pynmf/source.hpp"

namespace pynmf::margin {

// The inverse of a symmetric positive definite matrix, of which only the lower triangle is read.
Matrix invert_lower(Matrix a, const Execution& execution);

// inv(I + aa'), in double.
Matrix shifted_gram_inverse(const Data& a, const Execution& execution);

}  // namespace pynmf::margin
