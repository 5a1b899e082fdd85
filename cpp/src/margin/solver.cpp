// Both factors are held with k rows. A step on either replaces its penalties p by the bound
// p + <gradient, d> + damping |d|^2 in the change d, and sweeps on that. If p exceeds the bound,
// the step is taken again with more damping. So F cannot rise.
#include <algorithm>
#include <optional>

#include "linalg/dense.hpp"
#include "margin/arrays.hpp"
#include "margin/hinge.hpp"
#include "margin/penalties.hpp"
#include "margin/samples.hpp"
#include "margin/sweep.hpp"

namespace pynmf {
namespace {

using namespace margin;

constexpr int sweeps = 3, margin_steps = 2, first_margin_steps = 30, most_tries = 60;

// sqrt(mean |x - mean x|^2), but no less than rounding allows for; 1 for a matrix of zeros.
template <class Input>
double spread_of(View<const Input> x, const Execution& execution) {
  const double peak = checked_peak(x, "x");
  if (peak == 0) return 1;
  const double least = std::is_same_v<Input, float> ? 1e-34 : 1e-290;
  require_that(peak >= least && peak <= 1e290, "x is too large or too small; rescale it");
  const double unit = 1 / peak;
  std::vector<double> sums(x.cols), squares(x.cols);
  for (Index i = 0; i < x.rows; ++i) {
    if (i % 64 == 0) execution.poll();
    for (Index j = 0; j < x.cols; ++j) {
      const double offset = (double(x(i, j)) - x(0, j)) * unit;
      sums[j] += offset, squares[j] += offset * offset;
    }
  }
  double variance = 0;
  for (Index j = 0; j < x.cols; ++j) variance += (squares[j] - sums[j] * sums[j] / x.rows) / x.rows;
  return peak * std::sqrt(std::max(variance, 1e-8));
}

// A value of one factor, with what its penalties need.
struct Point {
  Matrix factor;
  Matrix product = {};                 // With its quadratic, weighted.
  Matrix features = {}, margins = {};  // If the classifier sees this factor.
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
  double spread, floor, spatial, margin_weight;
  Samples x, projected;
  std::optional<Hinge> hinge;
  Side basis, codes;
  // V'V, HH' and HX' at the present point.
  Matrix codes_gram, basis_gram, projections;
  bool single, ready = false;

  bool projects(const Side& side) const { return &side == &basis; }

  Point evaluate(const Side& side, Matrix factor, const Execution& execution) const {
    Point point{std::move(factor)};
    if (side.quadratic) {
      point.product = side.quadratic(point.factor, execution);
      scale(point.product, side.weight);
    }
    if (side.classified) {
      point.features = projects(side) ? projected.project(point.factor, execution) : point.factor;
      point.margins = hinge->margins(point.features, execution);
    }
    return point;
  }

  double penalty(const Point& point) const {
    return inner(point.product, point.factor) +
           (point.margins.empty() ? 0 : margin_weight * hinge->value(point.margins));
  }

  Matrix gradient(const Side& side, const Point& point, const Execution& execution) const {
    if (!side.classified && !side.quadratic) return {point.factor.rows(), point.factor.cols()};
    Matrix sum = side.classified ? hinge->gradient(point.margins, execution) : point.product;
    if (side.classified && projects(side)) sum = projected.combine(sum, execution);
    blend(side.classified ? margin_weight : 0, sum, side.quadratic ? 2 : 0,
          side.quadratic ? point.product : sum);
    return sum;
  }

  // sweep(target, damping, factor) descends on n times the squared error's term plus the bound.
  // It returns false if it needs more damping.
  template <class Sweep>
  void step(Side& side, Matrix target, const Sweep& sweep, const Execution& execution) {
    if (!side.penalised()) return void(sweep(target, 0, side.point.factor));
    const double n = double(x.rows()), before = penalty(side.point);
    const Matrix slope = gradient(side, side.point, execution);
    blend(1, target, -n / 2, slope);
    double applied = 0;  // The damping that `target` includes.
    for (int tries = 0; tries < most_tries; ++tries, side.damping *= 2) {
      blend(1, target, n * (side.damping - applied), side.point.factor);
      applied = side.damping;
      Matrix factor = side.point.factor;
      if (!sweep(target, n * side.damping, factor)) continue;
      Matrix change = factor;
      blend(1, change, -1, side.point.factor);
      const double distance = inner(change, change);
      Point trial = evaluate(side, std::move(factor), execution);
      const double bound = before + inner(slope, change) + side.damping * distance;
      if (penalty(trial) <= bound + 1e-14 * std::abs(before)) {
        side.point = std::move(trial);
        side.damping = std::max(0.8 * side.damping, 1e-9 / n);
        return;
      }
      if (distance < 1e-14 * inner(trial.factor, trial.factor)) return;  // Rounding decided.
    }
  }

  void measure_basis(const Execution& execution) {
    basis_gram = gram_of_rows<double>(basis.point.factor.view(), execution);
    projections = x.project(basis.point.factor, execution);
  }

  void measure_codes(const Execution& execution) {
    codes_gram = gram_of_rows<double>(codes.point.factor.view(), execution);
  }

  void update_basis(const Execution& execution) {
    const auto sweep = [&](const Matrix& target, double, Matrix& factor) {
      const auto run = single ? sweep_images<float> : sweep_images<double>;
      return run(codes_gram, target, floor, sweeps, factor, execution);  // |h|^2 is constant.
    };
    step(basis, x.combine(codes.point.factor, execution), sweep, execution);
    measure_basis(execution);
  }

  void update_codes(const Execution& execution) {
    const auto sweep = [&](const Matrix& target, double damping, Matrix& factor) {
      Matrix gram = basis_gram;
      for (Index j = 0; j < gram.rows(); ++j) gram(j, j) += damping;
      descend(gram, target.view(), factor.view(), sweeps, 0, execution);
      return true;
    };
    step(codes, projections, sweep, execution);
    measure_codes(execution);
  }

  void update_margin(int steps, const Execution& execution) {
    Point& point = (basis.classified ? basis : codes).point;
    if (hinge) hinge->fit(point.features, point.margins, steps, 0, execution);
  }

  // A cancelled update leaves the factors and their products out of step.
  template <class Update>
  void guarded(const Update& update) {
    ready = false;
    update();
    ready = true;
  }

  void check(View<const double> h, View<const double> v) const {
    require_that(h.rows > 0 && h.cols == x.cols() && v.rows == x.rows() && v.cols == h.rows,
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
  s.single = !std::holds_alternative<View<const double>>(x);
  s.floor = model.signed_basis ? -HUGE_VAL : 0;
  s.spatial = model.spatial;
  s.margin_weight = model.margin;
  s.basis.quadratic = spatial_penalty(model, cols);
  s.codes.quadratic = graph_penalty(model, rows);
  s.codes.weight = model.smoothness / rows;
  if (model.margin > 0) {
    require_that(std::ssize(model.labels) == rows, "labels must have an entry for each sample");
    s.hinge.emplace(model.labels, model.ridge);
    (model.projected.data ? s.basis : s.codes).classified = true;
  }
  if (s.basis.classified) {
    require_that(model.projected.rows == rows && model.projected.cols == cols,
                 "projected must have the shape of x");
    require_that(checked_peak(model.projected, "projected") <= 1e12,
                 "projected must be under 1e12");
    s.projected = Samples(model.projected, 1, s.single, execution);
  }
  s.spread = std::visit([&](auto view) { return spread_of(view, execution); }, x);
  s.x = Samples(x, 1 / s.spread, s.single, execution);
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
    s.codes.damping = 1.0 / s.x.rows();
    for (Side* side : {&s.basis, &s.codes})
      side->point = s.evaluate(*side, std::move(side->point.factor), execution);
    s.update_margin(first_margin_steps, execution);
  });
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
  const double error = s.x.squared_norm() - 2 * inner(s.codes.point.factor, s.projections) +
                       inner(s.codes_gram, s.basis_gram);
  return std::max(error, 0.0) / s.x.rows() + s.penalty(s.basis.point) + s.penalty(s.codes.point);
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
  return {s.penalty(h) + s.penalty(v), s.gradient(s.basis, h, execution),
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
