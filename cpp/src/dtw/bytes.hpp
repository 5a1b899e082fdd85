// Local costs of 8-bit frames, in integers.
//
// There |x|^2 + |y|^2 - 2 x.y is exact, so it has the bits that differences in double have.
#pragma once

#include "dtw/byte_kernels.hpp"
#include "runtime/memory.hpp"

namespace pynmf::warping {

// Whether frames are large enough to pay, and the costs take no more memory than copies in double.
bool suits_integers(Bytes a, Bytes b, const DtwOptions& options);

// The costs of the cells in the band, in `memory`. Other cells show any of those values, or 0.
View<const double> integer_costs(Bytes a, Bytes b, const DtwOptions& options,
                                 Buffer<double>& memory, const Execution& execution);

}  // namespace pynmf::warping
