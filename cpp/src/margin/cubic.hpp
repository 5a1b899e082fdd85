// The steps of whitening whose time is cubic. Unlike LAPACK's, they can be cancelled, and give the
// same bits on any number of threads.
#pragma once

#include "pynmf/source.hpp"

namespace pynmf::margin {

// out = a b, in blocks that suit any shape. T is float or double.
template <class T>
void multiply_blocks(View<const T> a, View<const T> b, View<T> out, const Execution& execution);

// The inverse of a symmetric positive definite matrix, of which only the lower triangle is read.
Matrix invert_lower(Matrix a, const Execution& execution);

// inv(I + aa'). The product is taken in the precision of a.
Matrix shifted_gram_inverse(const Data& a, const Execution& execution);

}  // namespace pynmf::margin
