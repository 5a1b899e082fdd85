// A scale-free L1 penalty on the coefficients:
//
//     pynmf::factorize(x, {.rank = 10, .penalty = {.extra = pynmf::sparsity(0.05)}});
#pragma once

#include <stdexcept>

#include "pynmf/penalty.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// 2 weight sum_kt |x_t| |h_k| w_tk. A frame uses a component only if it would otherwise leave more
/// than `weight` of its own length unexplained along that component.
class Sparsity final : public CoefficientPenalty {
 public:
  explicit Sparsity(double weight) : weight_(weight) {
    if (!(weight >= 0 && weight <= 1e6))
      throw std::invalid_argument("sparsity must be from 0 to 1e6");
  }

  double value(const Matrix& u, std::span<const double> sizes) const override {
    double sum = 0;
    for (Index k = 0; k < u.rows(); ++k)
      for (Index t = 0; t < u.cols(); ++t) sum += sizes[t] * u(k, t);
    return 2 * weight_ * sum;
  }

  Matrix slopes(const Matrix& u, std::span<const double> sizes) const override {
    Matrix slopes(u.rows(), u.cols());
    for (Index k = 0; k < u.rows(); ++k)
      for (Index t = 0; t < u.cols(); ++t) slopes(k, t) = weight_ * sizes[t];
    return slopes;
  }

 private:
  double weight_;
};

/// For Penalty::extra. A weight of 0 gives no penalty.
inline std::shared_ptr<const CoefficientPenalty> sparsity(double weight) {
  return weight == 0 ? nullptr : std::make_shared<Sparsity>(weight);
}

}  // namespace pynmf
#pragma GCC visibility pop
