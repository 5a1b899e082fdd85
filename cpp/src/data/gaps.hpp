// Values for the entries that a mask leaves out, so that a start can treat X as complete.
#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf::weighted {

using Kept = View<const std::uint8_t>;  // 1 where an entry of X counts, and 0 in a gap.

// out = X, with WH in its gaps, but no more than `ceiling`. Bytes are rounded up.
// Either the rows of `out` are contiguous, or its columns.
template <class T>
void fill_gaps(View<const T> x, Kept kept, View<const double> w, View<const double> h,
               double ceiling, View<T> out, const Execution& execution);

}  // namespace pynmf::weighted
