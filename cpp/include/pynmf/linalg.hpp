// Linear algebra that, unlike a BLAS, can be cancelled and has the same bits on any threads.
#pragma once

#include "pynmf/dataset.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// aa', with the products taken in double.
Matrix gram_of_rows(const Data& a, const Execution& execution = {});

/// out = ab, in the precision T, which is float or double. Quickest when a has few rows.
template <class T>
[[gnu::visibility("default")]] void product(View<const T> a, const Data& b, View<T> out,
                                            const Execution& execution = {});

/// inv(I + aa'), for entries of a under 1e12.
Matrix shifted_gram_inverse(const Data& a, const Execution& execution = {});

/// scale X ~ left' right. The rows are singular vectors, the strongest first. Those along the
/// shorter side of X have unit length, and the others carry the singular values.
struct SingularPairs {
  Matrix left, right;
};

/// By subspace iteration from a random start. `rank` is at most the shorter side of X.
SingularPairs leading_singular_pairs(const Dataset& data, Index rank, std::uint64_t seed = 0,
                                     const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
