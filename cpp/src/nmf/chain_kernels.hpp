// Tridiagonal systems whose links are weak.
#pragma once

#include "linalg/tiles.hpp"

namespace pynmf {

// diag(curvature) + weight L, where L has this diagonal and band[t] = L(t, t + 1).
struct Chain {
  Index size;
  const double *curvature, *diagonal, *band;
  double weight;
};

struct ChainKernels {
  // Minimises w'Mw - 2 target'w over w >= 0 to rounding, by Jacobi steps from the given w. Unlike
  // elimination they fill the vectors. Returns false, having done nothing, if they would need too
  // many steps. `work` holds 2 size doubles.
  bool (*relax)(Chain chain, const double* target, double* w, double* work);

  template <Isa>
  static const ChainKernels& compiled();
};

}  // namespace pynmf
