// Dense linear algebra on strided matrices, through the tile kernels. Products with a large data
// matrix of any type are those of Tiled.
#pragma once

#include <vector>

#include "linalg/elementwise.hpp"
#include "linalg/tiled.hpp"
#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

namespace pynmf {

// The sum of products of two arrays.
double inner(const double* a, const double* b, Index size);

Matrix minus(Matrix a, const Matrix& b);

// out = a b, in the precision T. Quickest when b has many columns. T is float or double.
template <class T>
void multiply(View<const T> a, View<const T> b, View<T> out, const Execution& execution);

Matrix multiply(View<const double> a, View<const double> b, const Execution& execution);

// Adds `count` rows of the tiles' Gram matrix, from row `first`, as far as the diagonal.
template <class T>
void add_gram_rows(Tiles<T> tiles, Index first, Index count, Matrix& gram);

// a a'. Input is uint8, float or double; the products are taken in double.
template <class Input>
Matrix gram_of_rows(View<const Input> a, const Execution& execution);

// inv(a), for a symmetric positive definite a, of which only the lower triangle is read.
Matrix inverse(Matrix a, const Execution& execution);

// inv(gram), with its diagonal raised by this share, or by more where rounding has left it
// indefinite. A vector's squared distance from the span of
// the others is 1 over its entry on the diagonal.
Matrix safe_inverse(Matrix gram, double ridge, const Execution& execution);

// The `mix` matrix of TileKernels::sweep for a Gram matrix, and 1 / diag(gram), by which to scale
// the target. A variable that is `frozen`, or has no curvature, keeps its value.
struct SweepPlan {
  Matrix mix;
  std::vector<double> reciprocals;
};
SweepPlan plan_sweep(const Matrix& gram, Index frozen = 0);

// In the calls below each column x (with its column b of `targets`) minimises x'Gx - 2b'x, x >= 0.

// Coordinate descent from the given x, in the precision T. The first `frozen` rows do not move.
template <class T = double>
void descend(const Matrix& gram, View<const double> targets, View<double> x, int sweeps,
             Index frozen, const Execution& execution);

// The exact answer, for one Gram matrix and any number of columns. A column's answer does not
// depend on the others.
class Nnls {
 public:
  explicit Nnls(const Matrix& gram);
  template <class T>
  void solve(View<const double> targets, View<T> x, const Execution& execution) const;

 private:
  Matrix gram_;  // Scaled to a unit diagonal, by scales_ on both sides.
  std::vector<double> scales_;
  Matrix mix_;
};

}  // namespace pynmf
