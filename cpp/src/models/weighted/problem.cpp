#include "models/weighted/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "penalty/coefficient_step.hpp"
#include "runtime/check.hpp"

namespace pynmf::weighted {

double shifted(double value, double exponent) {
  const double whole = std::floor(exponent);
  return std::ldexp(value * std::exp2(exponent - whole), int(whole));
}

Problem::Problem(const Dataset& data, const Penalty& penalty, Index rank, bool repeated,
                 const Execution& execution)
    : pass(Pass::on(data, rank, repeated)),
      scale_free(*pass, penalty, execution),
      rank(rank),
      root(std::sqrt(pass->scale)),
      shrinkage{converted(penalty.coefficients), converted(penalty.basis)} {}

Shrinkage Problem::converted(Shrinkage given) const {
  const double exponent = pass->loss_exponent(), own = std::log2(root), most = 1e100;
  return {std::min(shifted(given.l1, exponent - own), most),
          std::min(shifted(given.l2, exponent - 2 * own), most)};
}

Matrix Problem::taken(View<const double> factor, Side side) const {
  if (side == rows) factor = factor.transposed();
  require_that(rank > 0 && factor.rows == rank && factor.cols == pass->shape[side],
               "the factors must have shapes (rows, rank) and (rank, columns)");
  Matrix own(factor);
  bool valid = true;
  for (double& value : std::span(own.data(), own.size())) {
    value *= root;
    valid &= value >= 0 && value < INFINITY;
  }
  require_that(valid, "the factors must be finite and nonnegative");
  return own;
}

Step Problem::step(Rule rule, Side side) const {
  return {rule, side, shrinkage[side].l1, std::vector<double>(rank, shrinkage[side].l2)};
}

double Problem::penalty(const Factors& factors) const {
  double sum = scale_free.value(factors[rows], factors[columns]);
  for (const Side side : {rows, columns}) {
    if (!shrinkage[side].active()) continue;
    const double* const values = factors[side].data();
    const Index size = factors[side].size();
    sum += 2 * shrinkage[side].l1 * std::reduce(values, values + size) +
           shrinkage[side].l2 * inner(values, values, size);
  }
  return sum;
}

std::vector<double> Problem::balance(const Factors& factors, Index fixed) const {
  std::vector<double> scales(rank, 1);
  for (Index k = fixed; k < rank; ++k) {  // A step that cannot pass the minimum.
    const auto cost = [&](Side side) {
      const double* const values = factors[side].row(k);
      const Index size = factors[side].cols();
      return shrinkage[side].l1 * std::reduce(values, values + size) +
             shrinkage[side].l2 * inner(values, values, size);
    };
    if (const double ratio = cost(columns) / cost(rows); std::isnormal(ratio))
      scales[k] = std::pow(ratio, 0.25);
  }
  return scales;
}

double Problem::loss(Factors& factors, const Execution& execution) const {
  return pass->run({.loss = Loss::after}, factors[rows], factors[columns], execution);
}

}  // namespace pynmf::weighted
