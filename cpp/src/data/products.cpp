#include "data/products.hpp"

#include <cmath>

#include "linalg/tiled.hpp"
#include "pynmf/nmf.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

// Calls visit(X), for X = scale * data.
template <class Visit>
auto with_tiled(const Data& data, double scale, const Visit& visit) {
  return std::visit(
      [&]<class Input>(View<const Input> x) { return visit(Tiled<RealOf<Input>>(x, scale)); },
      data);
}

}  // namespace

Matrix project(const Data& data, double scale, View<const double> basis,
               const Execution& execution) {
  return with_tiled(data, scale, [&](const auto& x) { return x.project(basis, execution); });
}

Matrix project(const Data& data, double scale, View<const float> basis,
               const Execution& execution) {
  return with_tiled(data, scale, [&](const auto& x) { return x.project(basis, execution); });
}

Matrix left_product(View<const double> left, const Data& data, double scale,
                    const Execution& execution) {
  require_that(left.rows > 0, "the coefficients do not fit X");
  Matrix out(left.rows, std::visit([](auto x) { return x.cols; }, data));
  with_tiled(data, scale, [&](const auto& x) { x.combine(left, out.view(), execution); });
  return out;
}

double squared_norm(const Data& data, double scale, const Execution& execution) {
  return with_tiled(data, scale, [&](const auto& x) { return x.squared_norm(execution); });
}

template <class Factor>
double residual_norm(const Data& data, double scale, View<const Factor> w, View<const Factor> h,
                     const Execution& execution) {
  const auto distance = [&](const auto& x) { return x.squared_distance(scale, w, h, execution); };
  return std::sqrt(with_tiled(data, scale, distance)) / scale;
}

template double residual_norm(const Data&, double, View<const float>, View<const float>,
                              const Execution&);
template double residual_norm(const Data&, double, View<const double>, View<const double>,
                              const Execution&);

double reconstruction_error(const Data& data, View<const double> coefficients,
                            View<const double> basis, const Execution& execution) {
  return residual_norm(data, unit_scale(checked_maximum(data, execution)), coefficients, basis,
                       execution);
}

}  // namespace pynmf
