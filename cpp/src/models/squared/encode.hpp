// Coefficients for a given basis, in two parts, so that data can come in blocks or be sparse.
#pragma once

#include "pynmf/nmf.hpp"

namespace pynmf {

// A heavier penalty flattens the coefficients no further, and only magnifies their rounding.
constexpr double heaviest_weight = 1e15;

void check_penalty(const Penalty& penalty, Index frames);

// A basis, as the lengths of its rows and the Gram matrix of their directions.
struct Directions {
  // Without `copy`, `unit` is left empty where the basis itself is safe to project on.
  template <class T>
  Directions(View<const T> basis, const Execution& execution, bool copy = true);
  std::vector<double> lengths;
  Matrix unit, gram;
};

// Fills `out` (frames x rank) from the projection on `unit` or, failing that, on the basis. It
// overwrites the projection. With `invariant` off the penalty is the published one, which lacks the
// lengths of the basis.
template <class T>
void solve_coefficients(View<double> cross, double scale, const Directions& basis,
                        const Penalty& penalty, bool invariant, View<T> out,
                        const Execution& execution);

// Directions, project() and solve_coefficients() in one, for dense data that has been checked.
template <class T>
void encode(const Data& data, double scale, View<const T> basis, const Penalty& penalty,
            View<T> out, const Execution& execution);

}  // namespace pynmf
