#include "models/weighted/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fit/acceleration.hpp"
#include "fit/weakest.hpp"
#include "pynmf/linalg.hpp"
#include "runtime/check.hpp"

namespace pynmf::weighted {
namespace {

std::vector<double> row_means(const Matrix& factor) {
  std::vector<double> means(factor.rows());
  for (Index k = 0; k < factor.rows(); ++k)
    means[k] = std::reduce(factor.row(k), factor.row(k) + factor.cols()) / factor.cols();
  return means;
}

}  // namespace

double shifted(double value, double exponent) {
  const double whole = std::floor(exponent);
  return std::ldexp(value * std::exp2(exponent - whole), int(whole));
}

Problem::Problem(const Dataset& data, const Penalty& penalty, Pass::Settings settings, Guess given,
                 bool visits_gaps, const Execution& execution)
    : guess(std::move(given)),
      pass(Pass::on(data, settings, visits_gaps ? guess : Guess())),
      scale_free(*pass, penalty, guess, execution),
      rank(settings.rank),
      root(std::sqrt(pass->scale)),
      shrinkage{converted(penalty.coefficients), converted(penalty.basis)},
      count(data.observations().weighted() ? pass->totals(execution).first
                                           : double(pass->shape[rows]) * pass->shape[columns]) {}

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
  for (Index k = fixed; k < rank; ++k) {
    const auto cost = [&](Side side) {
      const double* const values = factors[side].row(k);
      const Index size = factors[side].cols();
      return shrinkage[side].l1 * std::reduce(values, values + size) +
             shrinkage[side].l2 * inner(values, values, size);
    };
    scales[k] = balancing_scale(cost(rows), cost(columns));
  }
  return scales;
}

// Those steps leave a loss of about 1e-9 sum(m x^beta). For x at most 2, `size` is near that or
// above.
bool Problem::is_too_coarse(const Factors& factors, double loss) const {
  if (pass->epsilon < 1e-10) return false;
  const double mean =
      inner(row_means(factors[rows]).data(), row_means(factors[columns]).data(), rank);
  const double size = count * std::pow(mean, std::min(pass->beta, 1.0));
  return !(loss >= (pass->beta == 2 ? 1e-7 : 1e-4) * size && loss < HUGE_VAL);
}

// The loss weighs an entry by about y^(beta - 2), and the product of its row's and its column's
// mean, over the mean of all, stands in for y.
double Problem::weakest_component(const Factors& factors, double objective,
                                  const Execution& execution) const {
  const std::array means{row_means(factors[rows]), row_means(factors[columns])};
  const double mean = inner(means[rows].data(), means[columns].data(), rank);
  const auto [height, width] = pass->shape;
  Factors scaled = factors, grams;
  for (const Side side : {rows, columns}) {
    Matrix &factor = scaled[side],
           weights = multiply({means[1 - side].data(), 1, rank}, factor.view(), execution);
    for (double& y : std::span(weights.data(), weights.size()))
      y = y > 0 ? std::pow(y / std::sqrt(mean), pass->beta / 2 - 1) *
                      std::pow(count / height / width, 0.25)
                : 0;
    for (Index k = 0; k < rank; ++k)
      for (Index i = 0; i < factor.cols(); ++i) factor(k, i) *= weights(0, i);
    grams[side] = gram_of_rows(factor.view(), execution);
  }
  const bool shorter = width < height;
  return stopping_energy(scaled[shorter], grams[shorter], grams[!shorter], objective,
                         pass->shape[shorter], false, 0, execution);
}

void Problem::set_prior(const GapPrior& prior) {
  if (guess[rows].empty()) return;
  require_that(std::ssize(prior.centers) == rank &&
                   std::ranges::all_of(prior.centers, nonnegative) && nonnegative(prior.ridge),
               "the prior on the gaps does not fit the basis");
  pass->gap_weight = prior.weight * pass->weight_scale;
  scale_free.ridge = shifted(prior.ridge, pass->loss_exponent() - 2 * std::log2(pass->scale));
  for (const double center : prior.centers)
    scale_free.fixed_centers.push_back(center * unit_scale(std::ranges::max(prior.profile)));
}

GapPrior Problem::prior(std::vector<double> profile, const Factors& factors) const {
  if (pass->gap_weight == 0 && scale_free.ridge == 0) return {};
  std::vector<double> centers = scale_free.centers(factors[rows], factors[columns]);
  for (double& center : centers) center /= unit_scale(std::ranges::max(profile));
  return {pass->gap_weight / pass->weight_scale,
          shifted(scale_free.ridge, 2 * std::log2(pass->scale) - pass->loss_exponent()),
          std::move(profile), std::move(centers)};
}

double Problem::loss(Factors& factors, const Execution& execution) const {
  return pass->run({.loss = Loss::after}, factors[rows], factors[columns], execution);
}

}  // namespace pynmf::weighted
