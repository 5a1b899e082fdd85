// A data matrix, packed once for the products that the solver takes with it.
#pragma once

#include <variant>

#include "linalg/tiled.hpp"
#include "models/whole_image/arrays.hpp"

namespace pynmf::margin {

// X, n by m, in either precision, for factors in double.
class Samples {
 public:
  // X = scale * source, in float if `single`.
  Samples(const Data& source, double scale, bool single, const Execution& execution)
      : rows_(rows_of(source)), cols_(cols_of(source)), tiled_(tiled(source, scale, single)) {
    std::visit([&](auto& x) { x.keep(execution); }, tiled_);
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }

  // weights * X, for weights of k by n.
  Matrix combine(const Matrix& weights, const Execution& execution) const {
    Matrix out(weights.rows(), cols_);
    std::visit([&](const auto& x) { x.combine(weights.view(), out.view(), execution); }, tiled_);
    return out;
  }

  // basis * X', for a basis of k by m.
  Matrix project(const Matrix& basis, const Execution& execution) const {
    return std::visit([&](const auto& x) { return x.project(basis.view(), execution); }, tiled_);
  }

  // The sum of |x - centre|^2 over the rows.
  double scatter(const Matrix& centre, const Execution& execution) const {
    const double one = 1;
    const View<const double> ones{&one, rows_, 1, 0};
    return std::visit(
        [&](const auto& x) { return x.squared_distance(1, ones, centre.view(), execution); },
        tiled_);
  }

 private:
  using Either = std::variant<Tiled<float>, Tiled<double>>;

  static Either tiled(const Data& source, double scale, bool single) {
    return std::visit(
        [&](auto x) { return single ? Either(Tiled<float>(x, scale)) : Tiled<double>(x, scale); },
        source);
  }

  Index rows_, cols_;
  Either tiled_;
};

}  // namespace pynmf::margin
