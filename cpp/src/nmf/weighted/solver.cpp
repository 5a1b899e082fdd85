// The alternating descent, and the other public calls. They convert units for the pass.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "nmf/coefficient_step.hpp"
#include "nmf/encode.hpp"
#include "nmf/weighted/smoothing.hpp"
#include "runtime/check.hpp"

namespace pynmf::weighted {
namespace {

using Rule = Step::Rule;
using Loss = Step::Loss;
using Factors = std::array<Matrix, 2>;  // By side.

std::span<double> entries(Matrix& matrix) { return {matrix.data(), size_t(matrix.size())}; }

void scale_columns(Matrix& matrix, const std::vector<double>& scales) {
  for (Index i = 0; i < matrix.rows(); ++i)
    for (Index k = 0; k < matrix.cols(); ++k) matrix(i, k) *= scales[k];
}

// Moves scale from each h_k to its w_k.
void rescale(std::vector<double> scales, Matrix& w, Matrix& h) {
  scale_columns(w, scales);
  for (double& scale : scales) scale = 1 / scale;
  scale_columns(h, scales);
}

// value * 2^exponent, where the power alone may be out of range.
double shifted(double value, double exponent) {
  const double whole = std::floor(exponent);
  return std::ldexp(value * std::exp2(exponent - whole), int(whole));
}

// A pass and the penalty in its units, in which each factor carries the root of the data's scale.
class Problem {
 public:
  Problem(const Observations& observations, const Penalty& penalty, Index rank, bool repeated,
          const Execution& execution)
      : pass(Pass::on(observations, repeated, execution)),
        smoothing(*pass, penalty, execution),
        rank(rank),
        root(std::sqrt(pass->scale)),
        shrinkage{converted(penalty.coefficients), converted(penalty.basis)} {
    require_that(rank >= 1, "the rank must be at least 1");
    check_penalty(penalty, pass->shape[rows]);
    require_that(!smoothing.active() || double(rank) * rank * pass->shape[rows] <= 0x1p28,
                 "with weights or a beta loss, a smoothness or graph penalty keeps rank^2 numbers "
                 "for each row, and at most 2^28 in all: lower the rank, or fit fewer rows");
  }

  Matrix taken(View<const double> factor, Side side) const {
    if (side == columns) factor = factor.transposed();
    require_that(factor.rows == pass->shape[side] && factor.cols == rank,
                 "the factors must have shapes (rows, rank) and (rank, columns)");
    Matrix own(factor);
    for (double& value : entries(own)) {
      value *= root;
      require_that(value >= 0 && std::isfinite(value),
                   "the factors must be finite and nonnegative");
    }
    return own;
  }

  Step step(Rule rule, Side side) const {
    return {rule, side, shrinkage[side].l1, std::vector<double>(rank, shrinkage[side].l2)};
  }

  double penalty(const Factors& factors) const {
    double sum = smoothing.value(factors[rows], factors[columns]);
    for (const Side side : {rows, columns}) {
      if (!shrinkage[side].active()) continue;
      const double* const values = factors[side].data();
      const Index size = factors[side].size();
      sum += 2 * shrinkage[side].l1 * std::reduce(values, values + size) +
             shrinkage[side].l2 * inner(values, values, size);
    }
    return sum;
  }

  // What to multiply each w_k by, and divide each h_k by, for less shrinkage at the same loss.
  // Block steps would find that balance only slowly.
  std::vector<double> balance(const Factors& factors, Index fixed) const {
    std::vector<double> scales(rank, 1);
    Matrix linear(2, rank), square(2, rank);
    for (const Side side : {rows, columns}) {
      for (Index i = 0; i < factors[side].rows(); ++i) {
        for (Index k = 0; k < rank; ++k) {
          const double value = factors[side](i, k);
          linear(side, k) += shrinkage[side].l1 * value;
          square(side, k) += shrinkage[side].l2 * value * value;
        }
      }
    }
    for (Index k = fixed; k < rank; ++k) {  // A step that cannot pass the minimum.
      const double ratio =
          (linear(columns, k) + square(columns, k)) / (linear(rows, k) + square(rows, k));
      if (std::isnormal(ratio)) scales[k] = std::pow(ratio, 0.25);
    }
    return scales;
  }

  double loss(Factors& factors, const Execution& execution) const {
    return pass->run({.loss = Loss::after}, factors[rows], factors[columns], execution);
  }

  bool shrinks() const { return shrinkage[rows].active() || shrinkage[columns].active(); }

  const std::unique_ptr<Pass> pass;
  const Smoothing smoothing;
  const Index rank;
  const double root;
  const std::array<Shrinkage, 2> shrinkage;

 private:
  Shrinkage converted(Shrinkage given) const {
    const double exponent = pass->loss_exponent(), own = std::log2(root), most = 1e100;
    return {std::min(shifted(given.l1, exponent - own), most),
            std::min(shifted(given.l2, exponent - 2 * own), most)};
  }
};

// The exponent under which a multiplicative update cannot raise the loss (Fevotte and Idier 2011).
double safe_exponent(double beta) {
  return beta < 1 ? 1 / (2 - beta) : beta > 2 ? 1 / (beta - 1) : 1;
}

}  // namespace

class Solver::Implementation {
 public:
  Implementation(const Observations& observations, Options given, const Execution& execution)
      : options(std::move(given)),
        problem(observations, options.penalty, options.rank, true, execution),
        beta(observations.beta) {
    require_that(options.fixed >= 0 && options.fixed <= options.rank,
                 "more components are fixed than the rank");
    require_that(options.tol >= 0 && std::isfinite(options.tol),
                 "tol must be finite and nonnegative");
    require_that(options.method != Method::published,
                 "the published algorithm has only the squared loss, with no mask or weights");
    require_that(observations.weights.empty() || problem.pass->totals(execution).first > 0,
                 "the mask and the weights leave no entry of X to fit");
  }

  void start(Factors factors, const Execution& execution) {
    current = {};
    objective = problem.loss(factors, execution) + problem.penalty(factors);
    require_that(std::isfinite(objective), "the start is too far from the data for this loss");
    current = std::move(factors);
    history.clear(), scaled_history_.clear();
    converged = false;
    ahead_ = {};
    momentum_ = 0.5, momentum_cap_ = 1;
  }

  // Updates one factor. Returns the loss, on request.
  double update(Factors& factors, Side side, Rule rule, double exponent, Loss loss,
                const Execution& execution) const {
    const Smoothing& smoothing = problem.smoothing;
    Step step = problem.step(rule, side);
    step.exponent = exponent, step.loss = loss;
    if (extrapolates_) step.turn = Index(history.size());
    std::array<Matrix, 2> parts;
    if (side == columns) {
      step.frozen = options.fixed;
      if (step.frozen == options.rank && loss == Loss::none) return 0;
      if (smoothing.active()) step.l2 = smoothing.energies(factors[rows]);
    } else if (smoothing.active()) {
      if (rule == Rule::descend)
        return smoothing.descend(factors[rows], factors[columns], 6, execution);
      parts = smoothing.gradient_parts(factors[rows], factors[columns]);
      step.parts = &parts;
    }
    return problem.pass->run(step, factors[side], factors[1 - side], execution);
  }

  void iterate(const Execution& execution) {
    const bool fell = options.method == Method::cd && descend(execution);
    if (fell || multiply(execution) || options.tol == 0 || history.empty())
      history.push_back(unscaled(objective)), scaled_history_.push_back(objective);
    else
      converged = true;  // Only rounding is left.
    converged = converged || stalled();
  }

  const Matrix& started(Side side) const {
    require_that(!current[side].empty(), "the solver needs a start");
    return current[side];
  }

  Matrix factor(Side side) const {
    Matrix factor = started(side);
    std::vector<double> scales(options.rank, 1 / problem.root);
    const std::vector<double> squares = squared_lengths(current[columns]);
    for (Index k = 0; k < options.rank && !problem.shrinks(); ++k) {
      const double length = std::sqrt(squares[k]);
      scales[k] = side == rows ? length / problem.pass->scale : length > 0 ? 1 / length : 0;
    }
    scale_columns(factor, scales);
    return factor;
  }

  double unscaled(double value) const {
    return shifted(std::max(value, 0.0), -problem.pass->loss_exponent());
  }

  const Options options;
  const Problem problem;
  const double beta;
  Factors current;
  double objective = 0;
  std::vector<double> history;
  bool converged = false;

 private:
  // Keeps the factors if they do not raise J. `next` then holds the previous ones.
  bool accept(Factors& next, double loss) {
    const double value = loss + problem.penalty(next);
    if (!(value <= objective)) return false;
    std::swap(current, next);
    objective = value;
    return true;
  }

  // As extrapolate(). Where the loss has a pole at zero, a falling entry nears it geometrically.
  void move_on(const Matrix& now, Matrix& before) const {
    if (beta >= 2) return extrapolate(now, before, momentum_);
    const double momentum = momentum_;
    double* const out = before.data();
    for (Index i = 0; i < now.size(); ++i) {
      const double value = now.data()[i], push = momentum * (value - out[i]);
      out[i] = value + push * ((value + 1e-300) / (value + 1e-300 + std::max(-push, 0.0)));
      out[i] = std::max(out[i], 0.0);
    }
  }

  // With the extrapolation of Ang and Gillis (2019), as under the squared loss.
  bool descend(const Execution& execution) {
    const bool extrapolates = extrapolates_ = !ahead_.empty();
    Factors next{extrapolates ? std::move(ahead_) : current[rows], current[columns]};
    ahead_ = {};
    update(next, columns, Rule::descend, 1, Loss::none, execution);
    if (extrapolates)
      move_on(next[columns], plain_basis_), std::swap(next[columns], plain_basis_);
    else
      plain_basis_ = next[columns];
    if (!accept(next, update(next, rows, Rule::descend, 1, Loss::after, execution))) {
      if (!extrapolates) return false;
      momentum_cap_ = momentum_, momentum_ /= 1.5;
      return descend(execution);
    }
    if (extrapolates) {
      momentum_ = std::min(momentum_cap_, 1.05 * momentum_);
      momentum_cap_ = std::min(1.0, 1.01 * momentum_cap_);
    }
    ahead_ = std::move(next[rows]);
    move_on(current[rows], ahead_);
    if (problem.shrinkage[rows].active() && problem.shrinkage[columns].active()) {
      const std::vector<double> scales = problem.balance(current, options.fixed);
      const double loss = objective - problem.penalty(current);
      rescale(scales, current[rows], current[columns]);
      rescale(scales, ahead_, plain_basis_);
      objective = std::min(objective, loss + problem.penalty(current));
    }
    return true;
  }

  // With a quadratic penalty the plain rule can overshoot, and is then damped.
  // The next update of W finds the loss on its way, so it is made at once and kept for next time.
  bool multiply(const Execution& execution) {
    const bool penalised = problem.shrinks() || problem.smoothing.active();
    for (const double damping : {1.0, 0.5, 0.125}) {
      const double exponent = damping * safe_exponent(beta);
      const bool known = !ahead_.empty();
      Factors next{known ? std::exchange(ahead_, {}) : current[rows], current[columns]};
      if (!known) update(next, rows, Rule::multiply, exponent, Loss::none, execution);
      update(next, columns, Rule::multiply, exponent, Loss::none, execution);
      Matrix w = next[rows];
      const double loss =
          update(next, rows, Rule::multiply, safe_exponent(beta), Loss::before, execution);
      std::swap(w, next[rows]);
      if (accept(next, loss)) {
        if (options.method == Method::mu) ahead_ = std::move(w);
        return true;
      }
      if (!penalised) break;
    }
    return false;
  }

  // Under a beta loss most of J is noise that no fit removes, so smaller gains count.
  bool stalled() const {
    const size_t window = options.method == Method::mu ? 10 : beta == 2 ? 3 : 5;
    const double tol = options.tol * (beta == 2 ? 1 : 0.1);
    return tol > 0 && (objective <= 0 || (history.size() > window &&
                                          scaled_history_.end()[-1 - Index(window)] - objective <=
                                              window * tol * objective));
  }

  std::vector<double> scaled_history_;
  Matrix ahead_, plain_basis_;  // The next step's W or none, and H before its extrapolation.
  bool extrapolates_ = false;   // Whether the step under way does. If not, it skips nothing.
  double momentum_ = 0, momentum_cap_ = 0;
};

Solver::Solver(const Observations& observations, Options options, const Execution& execution)
    : self_(std::make_unique<Implementation>(observations, std::move(options), execution)) {}
Solver::Solver(Solver&&) noexcept = default;
Solver::~Solver() = default;

void Solver::start_from(View<const double> coefficients, View<const double> basis,
                        const Execution& execution) {
  const Problem& problem = self_->problem;
  self_->start({problem.taken(coefficients, rows), problem.taken(basis, columns)}, execution);
}

void Solver::start_near(View<const double> coefficients, View<const double> basis,
                        const Execution& execution) {
  const Problem& problem = self_->problem;
  const std::array given{coefficients, basis};
  const auto absent = [&](int side) { return given[side].rows * given[side].cols == 0; };
  require_that(!absent(rows) || !absent(columns), "a start needs at least one factor");
  // Under the squared loss, coordinate descent has no trouble with zeros.
  const bool exact = self_->beta == 2 && self_->options.method == Method::cd;
  const double lift = exact ? 0 : 0.03;
  Factors factors;
  for (const Side side : {rows, columns}) {
    Matrix& factor = factors[side] = absent(side) ? Matrix(problem.pass->shape[side], problem.rank)
                                                  : problem.taken(given[side], side);
    std::vector<double> sums(factor.cols());
    for (Index i = 0; i < factor.rows(); ++i)
      for (Index k = 0; k < factor.cols(); ++k) sums[k] += factor(i, k);
    for (Index i = 0; i < factor.rows(); ++i)
      for (Index k = 0; k < factor.cols(); ++k) factor(i, k) += lift / factor.rows() * sums[k];
  }
  // No penalty yet: the two factors may share their scale in a way that it would crush.
  for (const Side side : {rows, columns}) {
    if (absent(1 - side) || (exact && !absent(side))) continue;
    problem.pass->run({absent(side) ? Rule::guess : Rule::multiply, side}, factors[side],
                      factors[1 - side], execution);
  }
  if (problem.shrinks()) {
    std::vector<double> scales = squared_lengths(factors[columns]);
    const std::vector<double> own = squared_lengths(factors[rows]);
    for (Index k = 0; k < problem.rank; ++k)
      scales[k] = std::isnormal(scales[k] / own[k]) ? std::pow(scales[k] / own[k], 0.25) : 1;
    rescale(scales, factors[rows], factors[columns]);
  }
  self_->start(std::move(factors), execution);
}

bool Solver::advance(Index iterations, const Execution& execution) {
  self_->started(rows);
  for (Index i = 0; i < iterations && !self_->converged; ++i) self_->iterate(execution);
  return self_->converged;
}

Matrix Solver::coefficients() const { return self_->factor(rows); }
Matrix Solver::basis() const { return Matrix(self_->factor(columns).view().transposed()); }
double Solver::objective() const { return self_->started(rows), self_->unscaled(self_->objective); }
const std::vector<double>& Solver::history() const { return self_->history; }
bool Solver::converged() const { return self_->converged; }

Matrix encode(const Observations& observations, View<const double> basis, const Penalty& penalty,
              const Execution& execution) {
  const Problem problem(observations, penalty, basis.rows, !penalty.precision.empty(), execution);
  Matrix h = problem.taken(basis, columns), w(problem.pass->shape[rows], basis.rows);
  // Smoothing squares the lengths of the components, which are free, and could overflow.
  std::vector<double> scales(basis.rows, 1);
  for (Index k = 0; k < basis.rows && problem.smoothing.active(); ++k)
    scales[k] = unit_scale(
        checked_maximum(View<const double>(h.view().block(0, k, h.rows(), 1)), execution));
  if (problem.smoothing.active()) scale_columns(h, scales);
  problem.pass->run(problem.step(Rule::solve, rows), w, h, execution);
  if (problem.smoothing.active()) problem.smoothing.solve(w, h, execution);
  for (double& scale : scales) scale /= problem.root;
  scale_columns(w, scales);
  return w;
}

double reconstruction_error(const Observations& observations, View<const double> coefficients,
                            View<const double> basis, const Execution& execution) {
  const Penalty none;
  const Problem problem(observations, none, basis.rows, false, execution);
  Factors factors{problem.taken(coefficients, rows), problem.taken(basis, columns)};
  return shifted(std::sqrt(std::max(problem.loss(factors, execution), 0.0)),
                 -problem.pass->loss_exponent() / 2);
}

GradientParts basis_gradient(const Observations& observations, View<const double> coefficients,
                             View<const double> basis, const Execution& execution) {
  const Penalty none;
  const Problem problem(observations, none, basis.rows, false, execution);
  Matrix h = problem.taken(basis, columns);
  std::array parts{h, h};
  problem.pass->run({.rule = Rule::split, .side = columns, .parts = &parts}, h,
                    problem.taken(coefficients, rows), execution);
  const double unit = shifted(problem.root, -problem.pass->loss_exponent());
  for (Matrix& part : parts) {
    for (double& value : entries(part)) value *= unit;
    part = Matrix(part.view().transposed());
  }
  return {std::move(parts[0]), std::move(parts[1])};
}

}  // namespace pynmf::weighted
