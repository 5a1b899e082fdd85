// The whole-image sweep: each basis image is brought to unit length before the next is updated.
#pragma once

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

namespace pynmf::margin {

// `sweeps` times, for each j: h_j becomes the unit image >= floor that has the largest inner
// product with target_j - the sum over l != j of gram_jl h_l. The arithmetic is in T.
// Returns false if that had nothing above the floor for some image, which is then left as it was.
template <class T>
bool sweep_images(const Matrix& gram, const Matrix& target, double floor, int sweeps, Matrix& basis,
                  const Execution& execution);

}  // namespace pynmf::margin
