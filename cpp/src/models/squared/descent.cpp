#include "models/squared/descent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "fit/weakest.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

using Rule = BasisStep::Rule;

// Sigma and delta of the modified multiplicative updates.
constexpr double nudge = 1e-8;

// The mean cosine between a component and the one most like it.
double likeness_of(const Matrix& gram) {
  std::vector<double> scales(gram.rows());
  for (Index k = 0; k < gram.rows(); ++k)
    scales[k] = gram(k, k) > 0 ? 1 / std::sqrt(gram(k, k)) : 0;
  std::vector<double> most(gram.rows());
  for (Index k = 0; k < gram.rows(); ++k) {
    const double scale = std::exchange(scales[k], 0);
    for (Index j = 0; j < gram.rows(); ++j)
      most[j] = std::max(most[j], gram(k, j) * scale * scales[j]);
    scales[k] = scale;
  }
  return std::min(1.0, std::reduce(most.begin(), most.end()) / gram.rows());
}

// How often to sweep a factor: for a share of the time that its products take, but no more than
// it needs. Components converge at once if none is much like another.
int sweep_count(double likeness, double share, double product_cost, double sweep_cost) {
  const double needed = 1 + 4 * likeness / std::max(1 - likeness, 1e-3);
  return int(std::min(needed, std::clamp(1 + share * product_cost / sweep_cost, 3.0, 30.0)));
}

// With the overhead of an iteration, which is most of a small table's.
double product_cost(const Layout& layout, Index rank) {
  return 1e5 + layout.cols * rank * (4.0 * layout.rows * layout.density + rank);
}

// Multiplies the rows of W by `sizes`, and the sums by the iterate's own `rescale` of H.
void rescale(Iterate& iterate, const std::vector<double>& sizes, const Execution& execution) {
  Matrix& gram = iterate.sums.gram;
  scale_rows(iterate.w, sizes, execution);
  scale_rows(iterate.sums.cross, iterate.rescale, execution);
  for (Index k = 0; k < gram.rows(); ++k)
    for (Index j = 0; j < gram.rows(); ++j) gram(k, j) *= iterate.rescale[k] * iterate.rescale[j];
}

// The largest change of a row, as a share of its length.
double largest_change(const Matrix& before, const Matrix& after) {
  double most = 0;
  for (Index k = 0; k < after.rows(); ++k) {
    const double change =
        sum_of(after.cols(), [&](Index t) { return std::pow(after(k, t) - before(k, t), 2); });
    most = std::max(most, change / (inner(after.row(k), after.row(k), after.cols()) + 1e-300));
  }
  return std::sqrt(most);
}

}  // namespace

void Descent::start_with(Matrix w, BasisStep step, const Execution& execution) {
  current_ = {};
  Iterate first{std::move(w), {}, {}, {}};
  run_pass(first, std::move(step), execution);
  source->accept();
  evaluate(first, execution);
  current_ = std::move(first);
  restart();
  ahead_ = {};
  momentum_ = {};
}

void Descent::start_from_coefficients(Matrix w, const Execution& execution) {
  current_ = {};
  Matrix gram = basis_gram(w, {}, execution);
  BasisStep step = plan_basis(w, gram, execution);
  const Index rank = w.rows();
  std::vector<double> roots(rank, 1);
  for (Index k = 0; k < rank; ++k)
    if (std::exchange(step.mix(k, k), 0) == 0 && gram(k, k) > 0) roots[k] = std::sqrt(gram(k, k));
  for (Index k = 0; k < rank; ++k)
    for (Index j = 0; j <= k; ++j)
      gram(k, j) = j == k ? 1 : std::sqrt(step.mix(k, j) * step.mix(j, k));
  const auto ridged_inverse = [&](double ridge) {
    Matrix inverted = safe_inverse(gram, ridge, execution);
    for (Index k = 0; k < rank; ++k)
      for (Index j = 0; j < rank; ++j) inverted(k, j) *= roots[j] / roots[k];
    return inverted;
  };
  // The inverse meets W before X does, so that rounding grows only as the root of its condition.
  const Matrix inverted = ridged_inverse(1e-8);
  step.rule = Rule::lift;
  step.left = multiply(inverted.view(), step.left.view(), execution);
  const std::vector<double> offset = step.offset;
  for (Index k = 0; k < rank; ++k) step.offset[k] = inner(inverted.row(k), offset.data(), rank);
  // Where components are alike, sweeps alone would take hundreds of rounds to bound that answer.
  const double rho = 0.2 * std::sqrt(rank / sum_of(rank, [&](Index k) { return inverted(k, k); }));
  scale_rows(step.resolvent = ridged_inverse(rho), std::vector<double>(rank, rho));
  step.splits = int(std::min(24.0, 2 / rho));
  step.sweeps = std::min<int>(step.sweeps, 3);
  start_with(std::move(w), std::move(step), execution);
}

// G = W D W' + diag(w'Qw). Pass W D W' as `gram` if it is known.
Matrix Descent::basis_gram(const Matrix& w, Matrix gram, const Execution& execution) const {
  if (gram.empty()) gram = model.coefficients.gram(w, execution);
  const std::vector<double> curvatures = model.coefficients.curvatures(w, execution);
  for (Index k = 0; k < w.rows(); ++k)
    gram(k, k) += model.basis_shrinkage.l2 + (model.invariant() ? curvatures[k] : 0);
  return gram;
}

// The step for that G, and B = W D X + diag(pull'w) H.
BasisStep Descent::plan_basis(const Matrix& w, Matrix gram, const Execution& execution) const {
  const Index rank = w.rows();
  BasisStep step{.rescale = current_.rescale,
                 .pull = std::vector<double>(rank),
                 .offset = std::vector<double>(rank, model.basis_shrinkage.l1),
                 .frozen = model.frozen_basis};
  for (Index k = 0; k < rank && model.invariant(); ++k)
    step.pull[k] = model.coefficients.attraction(w, k);

  if (model.method != Method::cd) {
    const double scale = model.method == Method::published ? source->layout.scale : 1;
    step.rule = Rule::multiply;
    step.left = model.coefficients.weighted(copied(w.view(), execution));
    step.mix = std::move(gram);
    step.sigma = model.keeps_zeros ? 0 : nudge;
    step.delta = nudge * scale * scale;
    return step;
  }
  SweepPlan plan = plan_sweep(gram, model.frozen_basis);
  step.left = model.coefficients.weighted(copied(w.view(), execution, plan.reciprocals));
  for (Index k = 0; k < rank; ++k)
    step.pull[k] *= plan.reciprocals[k], step.offset[k] *= plan.reciprocals[k];
  for (Index k = model.frozen_basis; k < rank && model.basis_shrinkage.l1 > 0; ++k)
    plan.mix(k, k) = 0;  // An image without coefficients would otherwise stay, and still pay.
  step.rule = Rule::descend;
  step.mix = std::move(plan.mix);
  step.sweeps =
      sweep_count(likeness_of(gram), model.thorough ? 1 : 0.5, product_cost(source->layout, rank),
                  2.0 * rank * rank * source->layout.cols);
  return step;
}

// A component with no coefficients adds nothing to J, whatever its image. It is given the positive
// part of the residual of a badly fitted frame, which the next coefficient step can use.
void Descent::reseed_unused(BasisStep& step, const Execution& execution) const {
  std::vector<double> errors;
  for (Index k = model.frozen_basis; k < step.left.rows(); ++k) {
    if (step.mix(k, k) == 0 || k < model.coefficients.frozen) continue;
    if (errors.empty()) errors = frame_errors(execution);
    const Index worst = std::ranges::max_element(errors) - errors.begin();
    errors[worst] = 0;
    step.left(k, worst) = 1;
    for (Index j = 0; j < step.left.rows(); ++j) step.mix(k, j) = -current_.w(j, worst);
  }
}

std::vector<double> Descent::run_pass(Iterate& iterate, BasisStep step,
                                      const Execution& execution) {
  const bool published = model.method == Method::published;
  const bool is_start = current_.w.empty();
  model.coefficients.single = source->layout.single();
  step.want_totals = published || model.basis_shrinkage.l1 > 0;
  step.want_norms = frame_norms_.empty();
  Sums& sums = iterate.sums = source->pass(step, execution);
  if (step.want_norms) {
    frame_norms_ = std::exchange(sums.norms, {});
    squared_norm_ = std::reduce(frame_norms_.begin(), frame_norms_.end());
    uncancelled_ =
        0.7 * std::sqrt(inner(frame_norms_.data(), frame_norms_.data(), std::ssize(frame_norms_)));
  }
  if (auto& sizes = model.coefficients.sizes; model.coefficients.extra && sizes.empty())
    for (const double norm : frame_norms_) sizes.push_back(std::sqrt(norm));

  const Index rank = sums.gram.rows();
  std::vector<double> sizes(rank, 1);
  iterate.rescale.assign(rank, 1);
  if (model.method == Method::cd && model.coefficients.shrinkage.active() &&
      model.basis_shrinkage.active())
    balance(iterate, sizes, execution);
  if (model.shrinks() || (published && is_start)) return sizes;
  for (Index k = 0; k < rank; ++k) {
    const double size = published ? sums.totals[k] : std::sqrt(sums.gram(k, k));
    // A row too small to measure is dead, and is made exactly zero.
    iterate.rescale[k] = size > 0 ? 1 / size : 0;
    if (size > 0 || (!published && k >= model.coefficients.frozen)) sizes[k] = size;
  }
  rescale(iterate, sizes, execution);
  return sizes;
}

// Moves scale between each w_k and its h_k, for less shrinkage at the same loss. Block steps would
// find that balance only slowly. `sizes` is as from run_pass().
void Descent::balance(Iterate& iterate, std::vector<double>& sizes,
                      const Execution& execution) const {
  const Shrinkage own = model.coefficients.shrinkage, other = model.basis_shrinkage;
  const Index rank = iterate.w.rows(), frames = iterate.w.cols();
  Sums& sums = iterate.sums;
  for (Index k = std::max(model.frozen_basis, model.coefficients.frozen); k < rank; ++k) {
    const double *const w = iterate.w.row(k), total = other.l1 > 0 ? sums.totals[k] : 0;
    sizes[k] = balancing_scale(own.l1 * std::reduce(w, w + frames) + own.l2 * inner(w, w, frames),
                               other.l1 * total + other.l2 * sums.gram(k, k));
    iterate.rescale[k] = 1 / sizes[k];
    if (other.l1 > 0) sums.totals[k] /= sizes[k];
  }
  rescale(iterate, sizes, execution);
}

void Descent::step_coefficients(Iterate& iterate, const Execution& execution) const {
  const CoefficientStep& step = model.coefficients;
  const Sums& sums = iterate.sums;
  if (model.method == Method::cd) {
    const Index rank = iterate.w.rows();
    const double likeness = likeness_of(sums.gram);
    // On a baseline the components are so alike that sweeps would need millions of rounds.
    if (likeness > 1 - 1e-4 && !step.single && step.is_plain())
      return Nnls(sums.gram).solve(sums.cross.view(), iterate.w.view(), execution);
    const int sweeps =
        sweep_count(likeness, model.thorough ? 0.5 : 0.25, product_cost(source->layout, rank),
                    step.sweep_cost(sums.gram, iterate.w.cols()));
    step.descend(iterate.w, sums.cross, sums.gram, sweeps, execution);
  } else {
    const double small = nudge * (model.method == Method::published ? source->layout.scale : 1);
    step.multiply(iterate.w, sums.cross, sums.gram, model.keeps_zeros ? 0 : small, small,
                  execution);
  }
}

void Descent::evaluate(Iterate& iterate, const Execution& execution) const {
  const Sums& sums = iterate.sums;
  double total =
      model.coefficients.objective(iterate.w, sums.cross, sums.gram, iterate.own_gram, execution);
  const std::vector<double>& weights = model.coefficients.coupling.frame_weights;
  total += weights.empty() ? squared_norm_
                           : inner(weights.data(), frame_norms_.data(), iterate.w.cols());
  for (Index k = 0; k < iterate.w.rows(); ++k) {
    total += model.basis_shrinkage.l2 * sums.gram(k, k);
    if (model.basis_shrinkage.l1 > 0) total += 2 * model.basis_shrinkage.l1 * sums.totals[k];
  }
  iterate.objective = total;
}

void Descent::set_coefficients(Matrix w, const Execution& execution) {
  current_.w = std::move(w);
  evaluate(current_, execution);
  ahead_ = {};
}

void Descent::update_coefficients(const Execution& execution) {
  step_coefficients(current_, execution);
  set_coefficients(std::move(current_.w), execution);
}

void Descent::update_basis(const Execution& execution) {
  run_pass(current_,
           plan_basis(current_.w, basis_gram(current_.w, current_.own_gram, execution), execution),
           execution);
  source->accept();
  evaluate(current_, execution);
  ahead_ = {};
}

void Descent::couple(Coupling coupling, const Execution& execution) {
  model.coefficients.coupling = std::move(coupling);
  evaluate(current_, execution);
}

// Extrapolation follows Ang and Gillis (2019). A step that would raise J is taken again without it.
Progress Descent::step(const Execution& execution) {
  widen(false, execution);
  const bool blind =
      current_.objective < 100 * rounding() && !model.rough && !source->layout.single();
  const bool extrapolates = !ahead_.empty();
  Iterate next{extrapolates ? std::move(ahead_) : copied(current_.w.view(), execution), {}, {}, {}};
  ahead_ = {};
  std::vector<double> sizes;
  if (model.method == Method::cd) {
    BasisStep step = plan_basis(
        next.w, basis_gram(next.w, extrapolates ? Matrix() : current_.own_gram, execution),
        execution);
    if (model.invariant()) reseed_unused(step, execution);
    step.momentum = extrapolates ? momentum_.value() : 0;
    sizes = run_pass(next, std::move(step), execution);
    step_coefficients(next, execution);
  } else if (source->layout.transposed) {  // The caller's coefficients still come first.
    run_pass(next, plan_basis(next.w, basis_gram(next.w, current_.own_gram, execution), execution),
             execution);
    step_coefficients(next, execution);
  } else {
    next.sums = current_.sums;
    step_coefficients(next, execution);
    run_pass(next, plan_basis(next.w, basis_gram(next.w, {}, execution), execution), execution);
  }
  evaluate(next, execution);

  const bool finite = std::isfinite(next.objective);
  if (model.method == Method::published) {
    require_that(finite, "the published algorithm overflowed; bring X and the start nearer to 1");
  } else if (!finite || next.objective > current_.objective + (model.rough ? 8 * rounding() : 0)) {
    if (extrapolates) {
      momentum_.shrink();
      return step(execution);
    }
    // A plain step rises only by rounding, which a rough fit rides out. It overflows only if one
    // factor is shrunk and the other is free to grow.
    if ((model.tol > 0 && !blind && !model.rough) || !finite) return progress(true);
  }
  movement_ = blind ? largest_change(current_.w, next.w) : 0;
  source->accept();
  if (model.method == Method::cd) {
    if (extrapolates) momentum_.grow();
    ahead_ = std::move(current_.w);
    extrapolate(next.w, ahead_, momentum_.value(), execution, sizes);
  }
  current_ = std::move(next);
  return progress(false);
}

Progress Descent::progress(bool stuck) const {
  if (model.method == Method::cd)
    return {current_.objective, model.tol, model.thorough ? 6 : 3, stuck};
  // Multiplicative updates gain far less in an iteration, for far longer.
  return {current_.objective, model.tol / 10, 10, stuck};
}

double Descent::weakest_component(const Execution& execution) const {
  return stopping_energy(current_.w, current_.own_gram, current_.sums.gram, current_.objective,
                         std::min(source->layout.rows, source->layout.cols), model.thorough,
                         model.missed, execution);
}

double Descent::weakest_energy(const Execution& execution) const {
  const double least = current_.objective / std::min(source->layout.rows, source->layout.cols);
  return pynmf::weakest_energy(current_.own_gram, current_.sums.gram, least, execution);
}

// J is what is left of sums as large as |X|^2. The errors of a pass mostly cancel, unless a few
// frames hold most of X. Those of the last additions, which are in double precision, do not.
double Descent::rounding() const {
  return source->layout.epsilon * std::max(0.05 * squared_norm_, uncancelled_) +
         1e-15 * squared_norm_;
}

bool Descent::widen(bool anyway, const Execution& execution) {
  if (!anyway && current_.objective >= 100 * rounding()) return false;
  const std::shared_ptr<Source> wide =
      model.method == Method::published ? nullptr : source->in_double();
  if (!wide) return false;
  wide->write_basis(source->read_basis().view(), current_.rescale);
  source = wide, frame_norms_ = {}, ahead_ = {};
  run_pass(current_, {}, execution);
  source->accept();
  evaluate(current_, execution);
  return true;
}

// Where even double precision cannot show the decrease, the factors themselves are watched.
bool Descent::doubts(double decrease, const Execution& execution) {
  if (model.rough || decrease > rounding()) return false;
  return widen(true, execution) || movement_ > 1e-6;
}

std::vector<double> Descent::frame_errors(const Execution& execution) const {
  const Matrix& w = current_.w;
  const Matrix product = multiply(current_.sums.gram.view(), w.view(), execution);
  std::vector<double> errors = frame_norms_;
  for (Index k = 0; k < w.rows(); ++k)
    for (Index t = 0; t < w.cols(); ++t)
      errors[t] += w(k, t) * (product(k, t) - 2 * current_.sums.cross(k, t));
  for (double& error : errors) error = std::max(error, 0.0);
  return errors;
}

}  // namespace pynmf
