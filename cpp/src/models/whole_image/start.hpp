#pragma once

#include <array>

#include "pynmf/source.hpp"

namespace pynmf::margin {

// Codes (n by k) and a basis (k by m) that fit x well without penalties, up to their scale.
std::array<Matrix, 2> unpenalised_factors(const Data& x, Index rank, bool signed_basis,
                                          std::uint64_t seed, const Execution& execution);

}  // namespace pynmf::margin
