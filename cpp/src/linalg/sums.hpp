#pragma once

#include "pynmf/view.hpp"

namespace pynmf {

// The sum of term(i) for i < count, in several chains so that the additions overlap.
template <class Term>
double sum_of(Index count, const Term& term) {
  double sums[8] = {};
  Index i = 0;
  for (; i + 8 <= count; i += 8)
    for (int j = 0; j < 8; ++j) sums[j] += term(i + j);
  for (; i < count; ++i) sums[0] += term(i);
  return sums[0] + sums[1] + (sums[2] + sums[3]) + (sums[4] + sums[5] + (sums[6] + sums[7]));
}

}  // namespace pynmf
