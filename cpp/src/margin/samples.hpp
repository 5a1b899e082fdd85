// A data matrix, packed once for the products that are taken with it.
#pragma once

#include <variant>

#include "pynmf/source.hpp"
#include "runtime/memory.hpp"

namespace pynmf::margin {

// X, n by m, stored as bands of rows, each a run of tiles. The shape alone decides how sums are
// split, so the thread count changes no bit.
class Samples {
 public:
  Samples() = default;
  // X = scale * source, in float if `single`.
  Samples(const Data& source, double scale, bool single, const Execution& execution);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }

  // Multiplies X by a factor near enough to 1 that it does not matter when it is applied.
  void rescale(double factor) { factor_ *= factor; }
  // The sum of |x - centre|^2 over the rows.
  double scatter(const Matrix& centre, const Execution& execution) const;

  // weights * X, for weights of k by n.
  Matrix combine(const Matrix& weights, const Execution& execution) const;
  // basis * X', for a basis of k by m.
  Matrix project(const Matrix& basis, const Execution& execution) const;
  // XX' before any rescale(). Its upper triangle may be left out.
  Matrix lower_gram(const Execution& execution) const { return products(*this, execution); }

 private:
  // other * X', in one precision, and without the factors.
  Matrix products(const Samples& other, const Execution& execution) const;

  Index rows_ = 0, cols_ = 0;
  double factor_ = 1;
  std::variant<Buffer<float>, Buffer<double>> tiles_;
};

}  // namespace pynmf::margin
