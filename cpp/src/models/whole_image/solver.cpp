// Both factors are held with k rows. A step on either replaces its penalties p by the bound
// p + <gradient, d> + damping |d|^2 in the change d, and sweeps on that. If p exceeds the bound,
// the step is taken again with more damping. So F cannot rise.
#include <algorithm>
#include <optional>

#include "fit/weakest.hpp"
#include "linalg/dense.hpp"
#include "models/whole_image/arrays.hpp"
#include "models/whole_image/hinge.hpp"
#include "models/whole_image/penalties.hpp"
#include "models/whole_image/samples.hpp"
#include "models/whole_image/start.hpp"
#include "models/whole_image/sweep.hpp"

namespace pynmf {
namespace {

using namespace margin;

constexpr int sweeps = 3, margin_steps = 2, first_margin_steps = 30, most_tries = 60;

// What brings x near 1, so that it can be packed.
double unit_of(const Data& x) {
  const double peak = peak_of(x, "x"), least = is_single(x) ? 1e-34 : 1e-290;
  require_that(peak == 0 || (peak >= least && peak <= 1e290),
               "x is too large or too small; rescale it");
  return peak > 0 ? std::min(peak, 1 / least) : 1;
}

// A value of one factor, with what its penalties need.
struct Point {
  Matrix factor;
  Matrix slope = {};                    // The gradient of its quadratic penalty.
  Columns features = {}, margins = {};  // If the classifier sees this factor.
  double quadratic = 0, hinge = 0;      // The penalties, weighted.

  double penalty() const { return quadratic + hinge; }
};

struct Side {
  Quadratic quadratic = {};
  double weight = 0;  // Of the quadratic.
  bool classified = false;
  Point point = {};
  double damping = 0;

  bool penalised() const { return quadratic || classified; }
};

}  // namespace

struct WholeImageSolver::State {
  // The objective's X is gain * x, which has a spread of 1. The codes are held in its units.
  std::optional<Samples> x, projected;
  double gain, spread, squared_norm, floor, spatial, margin_weight;
  std::optional<Hinge> hinge;
  Side basis, codes;
  // V'V, HH' and HX' at the present point.
  Matrix codes_gram, basis_gram, projections;
  bool single, ready = false;
  Data original;
  Index rank;
  double tol;

  bool projects(const Side& side) const { return &side == &basis; }

  Point evaluate(const Side& side, Matrix factor, const Execution& execution) const {
    Point point{std::move(factor)};
    if (side.quadratic) {
      point.slope = side.quadratic(point.factor, 2 * side.weight, execution);
      point.quadratic = inner(point.slope, point.factor) / 2;
    }
    if (side.classified) {
      const Matrix onto = projects(side) ? projected->project(point.factor, execution) : Matrix();
      point.features = hinge->extend((projects(side) ? onto : point.factor).view(), execution);
      point.margins = hinge->margins(point.features, execution);
      point.hinge = margin_weight * hinge->value(point.margins, execution);
    }
    return point;
  }

  Matrix gradient(const Side& side, const Point& point, const Execution& execution) const {
    if (!side.classified)
      return side.quadratic ? point.slope : Matrix(point.factor.rows(), point.factor.cols());
    Matrix sum = hinge->gradient(point.margins, margin_weight, execution);
    if (projects(side)) sum = projected->combine(sum, execution);
    if (side.quadratic) blend(1, sum, 1, point.slope);
    return sum;
  }

  // sweep(target, damping, factor) descends on n times the squared error's term plus the bound.
  // It returns false if it needs more damping.
  template <class Sweep>
  void step(Side& side, Matrix target, const Sweep& sweep, const Execution& execution) {
    if (!side.penalised()) return void(sweep(target, 0, side.point.factor));
    const Point& point = side.point;
    const double n = double(x->rows()), before = point.penalty();
    const Matrix whole = side.classified ? gradient(side, point, execution) : Matrix();
    const Matrix& slope = side.classified ? whole : point.slope;
    blend(1, target, -n / 2, slope);
    double applied = 0;  // The damping that `target` includes.
    for (int tries = 0; tries < most_tries; ++tries, side.damping *= 2) {
      blend(1, target, n * (side.damping - applied), point.factor);
      applied = side.damping;
      Matrix factor = point.factor;
      if (!sweep(target, n * side.damping, factor)) continue;
      const auto [_, linear, distance] = kernels<MarginKernels>().change(
          point.factor.data(), factor.data(), slope.data(), factor.size());
      Point trial = evaluate(side, std::move(factor), execution);
      if (trial.penalty() <= before + linear + side.damping * distance + 1e-14 * std::abs(before)) {
        side.point = std::move(trial);
        side.damping = std::max(0.8 * side.damping, 1e-9 / n);
        return;
      }
      if (distance < 1e-14 * inner(trial.factor, trial.factor)) return;  // Rounding decided.
    }
  }

  void measure_basis(const Execution& execution) {
    basis_gram = gram_of_rows<double>(basis.point.factor.view(), execution);
    projections = x->project(basis.point.factor, execution);
    scale(projections, gain);
  }

  void measure_codes(const Execution& execution) {
    codes_gram = gram_of_rows<double>(codes.point.factor.view(), execution);
  }

  void update_basis(const Execution& execution) {
    const auto sweep = [&](const Matrix& target, double, Matrix& factor) {
      const auto run = single ? sweep_images<float> : sweep_images<double>;
      return run(codes_gram, target, floor, sweeps, factor, execution);  // |h|^2 is constant.
    };
    Matrix weights = codes.point.factor;
    scale(weights, gain);
    step(basis, x->combine(weights, execution), sweep, execution);
    measure_basis(execution);
  }

  void update_codes(const Execution& execution) {
    const auto sweep = [&](const Matrix& target, double damping, Matrix& factor) {
      Matrix gram = basis_gram;
      for (Index j = 0; j < gram.rows(); ++j) gram(j, j) += damping;
      // A heavy penalty would amplify the rounding of float.
      const auto run = single && !codes.penalised() ? descend<float> : descend<double>;
      run(gram, target.view(), factor.view(), sweeps, 0, execution);
      return true;
    };
    step(codes, projections, sweep, execution);
    measure_codes(execution);
  }

  void update_margin(int steps, const Execution& execution) {
    Point& point = (basis.classified ? basis : codes).point;
    if (!hinge) return;
    hinge->fit(point.features, point.margins, steps, 0, execution);
    point.hinge = margin_weight * hinge->value(point.margins, execution);
  }

  // A cancelled update leaves the factors and their products out of step.
  template <class Update>
  void guarded(const Update& update) {
    ready = false;
    update();
    ready = true;
  }

  void check(View<const double> h, View<const double> v) const {
    require_that(h.rows > 0 && h.cols == x->cols() && v.rows == x->rows() && v.cols == h.rows,
                 "basis and codes must be k by pixels and samples by k");
  }
};

WholeImageSolver::WholeImageSolver(const Data& x, const WholeImageModel& model,
                                   const Execution& execution)
    : state_(std::make_unique<State>()) {
  const Index rows = rows_of(x), cols = cols_of(x);
  require_that(rows > 0 && cols > 0, "x is empty");
  require_weight(model.margin, "margin");
  State& s = *state_;
  require_that(nonnegative(model.tol), "tol must be finite and nonnegative");
  s.original = x, s.rank = model.rank, s.tol = model.tol;
  s.single = is_single(x);
  s.floor = model.signed_basis ? -HUGE_VAL : 0;
  s.spatial = model.spatial;
  s.margin_weight = model.margin;
  s.basis.quadratic = spatial_penalty(model, cols);
  s.codes.quadratic = graph_penalty(model, rows);
  s.codes.weight = model.smoothness / rows;
  if (model.margin > 0) {
    require_that(std::ssize(model.labels) == rows, "labels must have an entry for each sample");
    s.hinge.emplace(model.labels, model.ridge);
    (rows_of(model.projected) ? s.basis : s.codes).classified = true;
  }
  if (s.basis.classified) {
    require_that(rows_of(model.projected) == rows && cols_of(model.projected) == cols,
                 "projected must have the shape of x");
    require_that(peak_of(model.projected, "projected") <= 1e12, "projected must be under 1e12");
    s.projected.emplace(model.projected, 1, s.single || is_single(model.projected), execution);
  }
  const double unit = unit_of(x);
  const Samples& packed = s.x.emplace(x, 1 / unit, s.single, execution);
  const Matrix mean = packed.combine(Matrix(1, rows, 1.0 / rows), execution);
  const double variance = packed.scatter(mean, execution) / rows;
  const double squared_spread = std::max(variance, 1e-8);  // No less than rounding allows for.
  s.gain = 1 / std::sqrt(squared_spread);
  s.spread = unit / s.gain;
  s.squared_norm = packed.scatter(Matrix(1, cols), execution) / squared_spread;
}

WholeImageSolver::WholeImageSolver(WholeImageSolver&&) noexcept = default;
WholeImageSolver::~WholeImageSolver() = default;

WholeImageSolver::State& WholeImageSolver::started() const {
  require_that(state_ && state_->ready, "call start() first, and again after a cancelled update");
  return *state_;
}

void WholeImageSolver::start(View<const double> basis, View<const double> codes,
                             const Execution& execution) {
  State& s = *state_;
  s.check(basis, codes);
  restart();
  const Index rank = basis.rows, pixels = basis.cols;
  const double basis_peak = std::max(checked_peak(basis, "basis"), 1e-300);
  const double codes_peak = std::max(checked_peak(codes, "codes"), 1e-300);
  s.guarded([&] {
    Matrix& h = (s.basis.point = {Matrix(basis)}).factor;
    Matrix& v = (s.codes.point = {Matrix(codes.transposed())}).factor;
    for (Index j = 0; j < rank; ++j) {
      for (Index p = 0; p < pixels; ++p) h(j, p) = std::max(h(j, p) / basis_peak, s.floor);
      const double length = std::sqrt(kernels<MarginKernels>().inner(h.row(j), h.row(j), pixels));
      for (Index p = 0; p < pixels; ++p)
        h(j, p) = length > 1e-100 ? h(j, p) / length : 1 / std::sqrt(double(pixels));
      for (Index i = 0; i < v.cols(); ++i) v(j, i) = std::max(v(j, i) / codes_peak, 0.0) * length;
    }
    s.measure_basis(execution);
    s.measure_codes(execution);
    const double overlap = inner(v, s.projections), size = inner(s.codes_gram, s.basis_gram);
    scale(v, overlap > 0 && size > 1e-12 ? overlap / size : 1);
    s.measure_codes(execution);

    if (s.hinge) s.hinge->reset(rank);
    s.basis.weight = s.spatial / rank;
    s.basis.damping = 0.01;
    s.codes.damping = 1.0 / s.x->rows();
    for (Side* side : {&s.basis, &s.codes})
      side->point = s.evaluate(*side, std::move(side->point.factor), execution);
    s.update_margin(first_margin_steps, execution);
  });
}

void WholeImageSolver::start(std::uint64_t seed, const Execution& execution) {
  const auto [codes, basis] =
      unpenalised_factors(state_->original, state_->rank, state_->floor < 0, seed, execution);
  start(basis.view(), codes.view(), execution);
}

Progress WholeImageSolver::step(const Execution& execution) {
  update_basis(execution);
  update_codes(execution);
  update_margin(execution);
  // The data's variance is 1 in these units.
  return {.objective = objective(), .tol = state_->tol, .window = 5, .floor = 1e-4};
}

double WholeImageSolver::weakest_component(const Execution& execution) const {
  const State& s = started();
  const double n = double(s.x->rows()),
               least = n * std::max(objective(), 1e-4) / std::min<double>(n, s.x->cols());
  return weakest_energy(s.codes_gram, s.basis_gram, least, execution) / n;
}

void WholeImageSolver::update_basis(const Execution& execution) {
  started().guarded([&] { state_->update_basis(execution); });
}

void WholeImageSolver::update_codes(const Execution& execution) {
  started().guarded([&] { state_->update_codes(execution); });
}

void WholeImageSolver::update_margin(const Execution& execution) {
  started().guarded([&] { state_->update_margin(margin_steps, execution); });
}

double WholeImageSolver::objective() const {
  const State& s = started();
  const double error = s.squared_norm - 2 * inner(s.codes.point.factor, s.projections) +
                       inner(s.codes_gram, s.basis_gram);
  return std::max(error, 0.0) / s.x->rows() + s.basis.point.penalty() + s.codes.point.penalty();
}

double WholeImageSolver::spread() const { return state_->spread; }

Matrix WholeImageSolver::basis() const { return started().basis.point.factor; }

Matrix WholeImageSolver::codes() const {
  Matrix codes = transpose(started().codes.point.factor);
  scale(codes, spread());
  return codes;
}

WholeImagePenalty WholeImageSolver::penalty(View<const double> basis, View<const double> codes,
                                            const Execution& execution) const {
  const State& s = started();
  s.check(basis, codes);
  require_that(basis.rows == s.basis_gram.rows(), "basis must have the rank given to start()");
  require_moderate(basis, "basis");
  require_moderate(codes, "codes");
  const Point h = s.evaluate(s.basis, Matrix(basis), execution);
  const Point v = s.evaluate(s.codes, Matrix(codes.transposed()), execution);
  return {h.penalty() + v.penalty(), s.gradient(s.basis, h, execution),
          transpose(s.gradient(s.codes, v, execution))};
}

Matrix nonnegative_codes(View<const double> gram, View<const double> targets,
                         const Execution& execution) {
  require_that(gram.rows > 0 && gram.cols == gram.rows && targets.rows == gram.rows,
               "gram must be k by k, and targets k by samples");
  require_moderate(gram, "gram");
  require_moderate(targets, "targets");
  Matrix codes(targets.cols, targets.rows);
  if (!codes.empty()) Nnls(Matrix(gram)).solve(targets, codes.view().transposed(), execution);
  return codes;
}

}  // namespace pynmf
