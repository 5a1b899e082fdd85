// The alternating descent.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "fit/acceleration.hpp"
#include "fit/check.hpp"
#include "models/weighted/gap_prior.hpp"
#include "models/weighted/problem.hpp"
#include "models/weighted/start.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::weighted {
namespace {

// Moves scale from each h_k to its w_k.
void rescale(std::vector<double> scales, Matrix& w, Matrix& h) {
  scale_rows(w, scales);
  for (double& scale : scales) scale = 1 / scale;
  scale_rows(h, scales);
}

// The exponent under which a multiplicative update cannot raise the loss (Fevotte and Idier 2011).
double safe_exponent(double beta) {
  return beta < 1 ? 1 / (2 - beta) : beta > 2 ? 1 / (beta - 1) : 1;
}

}  // namespace

class Solver::Implementation {
 public:
  Implementation(const Dataset& data, Options given, const Execution& execution)
      : data(data), options(std::move(given)), beta(data.observations().beta) {
    Guessed guessed =
        options.gap_prior > 0 ? guess_gaps(data, options.penalty, true, execution) : Guessed();
    profile = std::move(guessed.profile);
    set_up(false, std::move(guessed.guess), execution);
    require_that(problem->count > 0, "the mask and the weights leave no entry of X to fit");
    if (profile.empty()) return;
    Factors guess{Matrix(options.rank, data.layout().rows),
                  Matrix(options.rank, data.layout().cols)};
    for (const Side side : {rows, columns})
      std::ranges::copy(problem->guess[side], guess[side].data());
    guess_loss_ = problem->loss(guess, execution);
    mean_ = problem->pass->totals(execution).second / problem->count;
  }

  void start(Factors factors, const Execution& execution) {
    current = std::move(factors);
    objective = weighed_at_ = HUGE_VAL;
    reassess(true, execution);
    if (!std::isfinite(objective)) current = {};
    require_that(std::isfinite(objective), "the start is too far from the data for this loss");
    turn_ = 0;
    momentum_ = {};
  }

  // Updates one factor. Returns the loss, on request.
  double update(Factors& factors, Side side, Rule rule, double exponent, Loss loss,
                const Execution& execution) const {
    const ScaleFreePenalty& scale_free = problem->scale_free;
    Step step = problem->step(rule, side);
    step.exponent = exponent, step.keeps_zeros = options.keep_zeros, step.loss = loss;
    if (extrapolates_) step.turn = turn_;
    std::array<Matrix, 2> parts;
    if (side == columns) step.frozen = options.fixed;
    if (step.frozen == options.rank && loss == Loss::none) return 0;
    if (side == rows && scale_free.smooths()) {
      if (rule == Rule::descend)
        return scale_free.descend(factors[rows], factors[columns], 6, execution);
      step.parts = &(parts = scale_free.gradient_parts(factors[rows], factors[columns]));
    }
    ScaleFreePenalty::Bound bound;
    if (scale_free.active()) {
      bound = scale_free.bound(side, factors[rows], factors[columns]);
      for (Index k = 0; k < options.rank; ++k) step.l2[k] += bound.curvatures[k];
      if (!bound.slopes.empty()) step.slopes = &bound.slopes;
    }
    return problem->pass->run(step, factors[side], factors[1 - side], execution);
  }

  Progress step(const Execution& execution) {
    started(rows);
    const bool cd = options.method == Method::cd;
    const bool moved = (cd && descend(execution)) || multiply(execution);
    const double before = objective;
    reassess(false, execution);
    ++turn_;
    // Multiplicative updates gain far less in an iteration, for far longer.
    return {objective, options.tol * (cd ? 1 : 0.1), cd ? 5 : 10,
            !moved && objective == before && options.tol > 0};
  }

  const Matrix& started(Side side) const {
    require_that(!current[side].empty(), "the solver needs a start");
    return current[side];
  }

  Matrix factor(Side side) const {
    Matrix factor = started(side);
    std::vector<double> scales(options.rank, 1 / problem->root);
    const std::vector<double> squares = squared_lengths(current[columns]);
    for (Index k = 0; k < options.rank && !problem->shrinks(); ++k) {
      const double length = std::sqrt(squares[k]);
      scales[k] = side == rows ? length / problem->pass->scale : length > 0 ? 1 / length : 0;
    }
    scale_rows(factor, scales);
    return factor;
  }

  double unscaled(double value) const {
    return shifted(std::max(value, 0.0), -problem->pass->loss_exponent());
  }

  const Dataset data;
  const Options options;
  const double beta;
  std::vector<double> profile;  // Of the prior on the gaps.
  std::optional<Problem> problem;
  Factors current;
  double objective = 0;

 private:
  void set_up(bool precise, Guess guess, const Execution& execution) {
    const auto weights = problem ? std::pair(problem->pass->gap_weight, problem->scale_free.ridge)
                                 : std::pair(0.0, 0.0);
    problem.emplace(data, options.penalty, Pass::Settings{options.rank, beta, true, precise},
                    std::move(guess), visited_, execution);
    std::tie(problem->pass->gap_weight, problem->scale_free.ridge) = weights;
  }

  void weigh_prior(bool fresh, const Execution& execution) {
    double& weight = visited_ ? problem->pass->gap_weight : problem->scale_free.ridge;
    const double before = fresh ? HUGE_VAL : weight, unit = largest_weight(data);
    weight = 0;
    const double unexplained = problem->loss(current, execution) / guess_loss_;
    const double wanted =
        prior_weight(visited_, unexplained, problem->count / unit, options.rank, problem->guess);
    weight = std::min(
        before, options.gap_prior * wanted * unit * (visited_ ? 1 : std::pow(mean_, beta - 2)));
  }

  // Adapts the precision and the prior to how well the factors now fit. The prior only weakens, so
  // that cannot raise J.
  void reassess(bool fresh, const Execution& execution) {
    const auto measure = [&] {
      objective = problem->loss(current, execution) + problem->penalty(current);
    };
    if (fresh) ahead_ = {};
    if (guess_loss_ > 0 && objective <= 0.8 * weighed_at_) {
      weigh_prior(fresh, execution);
      measure();
      weighed_at_ = objective;
    } else if (fresh) {
      measure();
    }
    if (problem->is_too_coarse(current, objective))
      set_up(true, problem->guess, execution), measure();
  }

  // Keeps the factors if they do not raise J. `next` then holds the previous ones.
  bool accept(Factors& next, double loss) {
    const double value = loss + problem->penalty(next);
    if (!(value <= objective)) return false;
    std::swap(current, next);
    objective = value;
    return true;
  }

  // As extrapolate(). Where the loss has a pole at zero, a falling entry nears it geometrically.
  void move_on(const Matrix& now, Matrix& before, const Execution& execution) const {
    for_each_range(execution, now.size(), 64, [&](Index first, Index last) {
      const double momentum = momentum_.value(), pole = beta < 2, *const values = now.data();
      double* const out = before.data();
      for (Index i = first; i < last; ++i) {
        const double push = momentum * (values[i] - out[i]), room = values[i] + 1e-300;
        const double next = values[i] + push * (room / (room + pole * (std::abs(push) - push) / 2));
        out[i] = (next + std::abs(next)) / 2;
      }
    });
  }

  // A step that would raise J is taken again without extrapolation.
  bool descend(const Execution& execution) {
    const bool extrapolates = extrapolates_ = !ahead_.empty();
    Factors next{extrapolates ? std::move(ahead_) : current[rows], current[columns]};
    ahead_ = {};
    if (extrapolates)
      move_on(current[columns], previous_basis_, execution),
          next[columns] = std::move(previous_basis_);
    update(next, columns, Rule::descend, 1, Loss::none, execution);
    if (!accept(next, update(next, rows, Rule::descend, 1, Loss::after, execution))) {
      if (!extrapolates) return false;
      momentum_.shrink();
      return descend(execution);
    }
    if (extrapolates) momentum_.grow();
    ahead_ = std::move(next[rows]), previous_basis_ = std::move(next[columns]);
    move_on(current[rows], ahead_, execution);
    if (problem->shrinkage[rows].active() && problem->shrinkage[columns].active()) {
      const std::vector<double> scales = problem->balance(current, options.fixed);
      const double loss = objective - problem->penalty(current);
      rescale(scales, current[rows], current[columns]);
      rescale(scales, ahead_, previous_basis_);
      objective = std::min(objective, loss + problem->penalty(current));
    }
    return true;
  }

  // With a quadratic penalty the plain rule can overshoot, and is then damped.
  // The next update of W finds the loss on its way, so it is made at once and kept for next time.
  bool multiply(const Execution& execution) {
    const bool penalised = problem->shrinks() || problem->scale_free.active();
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

  const bool visited_ = visits_gaps(data);
  double mean_ = 0;                         // Of the known entries.
  double guess_loss_ = 0, weighed_at_ = 0;  // The latter is J when the prior was last set.
  Index turn_ = 0;
  Matrix ahead_, previous_basis_;  // The next step's W or none, and the H before this one.
  bool extrapolates_ = false;      // Whether the step under way does. If not, it skips nothing.
  Momentum momentum_;
};

Solver::Solver(const Observations& observations, Options options, const Execution& execution)
    : Solver(Dataset(observations, execution), std::move(options), execution) {}

Solver::Solver(const Dataset& data, Options options, const Execution& execution) {
  check_options(options, data.layout().rows, false);
  self_ = std::make_unique<Implementation>(data, std::move(options), execution);
}

Solver::Solver(Solver&&) noexcept = default;
Solver::~Solver() = default;

void Solver::start(std::uint64_t seed, const Execution& execution) {
  const auto [w, h] = rough_factors(self_->data, self_->options.rank, seed, execution);
  start_near(w.view(), h.view(), execution);
}

void Solver::start_from(View<const double> coefficients, View<const double> basis,
                        const Execution& execution) {
  const Problem& problem = *self_->problem;
  restart();
  self_->start({problem.taken(coefficients, rows), problem.taken(basis, columns)}, execution);
}

void Solver::start_near(View<const double> coefficients, View<const double> basis,
                        const Execution& execution) {
  const Problem& problem = *self_->problem;
  const std::array given{coefficients, basis};
  const auto absent = [&](int side) { return given[side].rows * given[side].cols == 0; };
  require_that(!absent(rows) || !absent(columns), "a start needs at least one factor");
  // Under the squared loss, coordinate descent has no trouble with zeros.
  const bool exact = self_->beta == 2 && self_->options.method == Method::cd;
  const double share = exact ? 0 : 0.03;
  Factors factors;
  for (const Side side : {rows, columns}) {
    Matrix& factor = factors[side] = absent(side) ? Matrix(problem.rank, problem.pass->shape[side])
                                                  : problem.taken(given[side], side);
    for (Index k = 0; k < factor.rows(); ++k) {
      const std::span row(factor.row(k), factor.cols());
      const double extra = share / factor.cols() * std::reduce(row.begin(), row.end());
      for (double& value : row) value += extra;
    }
  }
  problem.pass->gap_weight = 0;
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
  restart();
  self_->start(std::move(factors), execution);
}

Progress Solver::step(const Execution& execution) { return self_->step(execution); }

double Solver::weakest_component(const Execution& execution) const {
  return self_->problem->weakest_component(self_->current, self_->objective, execution);
}

GapPrior Solver::gap_prior() const { return self_->problem->prior(self_->profile, self_->current); }

Matrix Solver::coefficients() const { return Matrix(self_->factor(rows).view().transposed()); }
Matrix Solver::basis() const { return self_->factor(columns); }
double Solver::objective() const { return self_->started(rows), self_->unscaled(self_->objective); }

}  // namespace pynmf::weighted
