// Products and sweeps with a precision matrix, and tridiagonal systems whose links are weak.
#pragma once

#include "linalg/tiles.hpp"

namespace pynmf {

// diag(curvature) + weight L, where L has this diagonal and band[t] = L(t, t + 1).
struct Chain {
  Index size;
  const double *curvature, *diagonal, *band;
  double weight;
};

// The entries of a Precision. `starts` is null unless it is a graph's.
struct Stencil {
  const double* diagonal;
  View<const double> bands;
  const Index* starts;
  const std::int32_t* neighbors;
  const double* weights;
};

struct ChainKernels {
  // out = Lw.
  void (*product)(Stencil matrix, View<const double> w, View<double> out);
  // Gauss-Seidel, forwards and back, on |w - target|^2 + weight w'Lw over w >= 0. The rows are
  // contiguous, and padded to whole cache lines.
  void (*sweep)(Stencil matrix, double weight, View<const double> target, View<double> w);
  // Minimises w'Mw - 2 target'w over w >= 0 to rounding, by Jacobi steps from the given w. Unlike
  // elimination they fill the vectors. Returns false, having done nothing, if they would need too
  // many steps. `work` holds 2 size doubles.
  bool (*relax)(Chain chain, const double* target, double* w, double* work);

  template <Isa>
  static const ChainKernels& compiled();
};

}  // namespace pynmf
