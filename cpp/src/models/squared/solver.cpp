// The public solver: checks its arguments, and converts units and orientation for the descent.
#include <algorithm>
#include <cmath>
#include <optional>

#include "fit/check.hpp"
#include "models/squared/start.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

bool all_nonnegative(View<const double> values) {
  for (Index i = 0; i < values.rows; ++i)
    for (Index j = 0; j < values.cols; ++j)
      if (!nonnegative(values(i, j))) return false;
  return true;
}

// For a factor that the descent holds times `own`, and data that it holds times `scale`.
Shrinkage converted(Shrinkage shrinkage, double own, double scale) {
  const double other = scale / own, most = 1e18;  // Zeroes a factor, and does not overflow a float.
  return {std::min(shrinkage.l1 * other * scale, most),
          std::min(shrinkage.l2 * other * other, most)};
}

std::shared_ptr<Source> source_for(const Dataset& data, const Options& options,
                                   const Execution& execution) {
  const Layout& layout = data.layout();
  require_that(data.plain(), "this solver has no weights or beta loss; call make_solver()");
  check_options(options, layout.rows, true);
  return data.source(prefers_transpose(layout.rows, layout.cols, options), execution);
}

}  // namespace

bool prefers_transpose(Index rows, Index cols, const Options& options) {
  return rows > cols && options.penalty.precision.empty() && !options.penalty.extra &&
         options.method != Method::published;
}

class Solver::Implementation {
 public:
  Implementation(std::shared_ptr<Source> source, Options given)
      : options(std::move(given)),
        layout(source->layout),
        basis_scale(options.penalty.shrinks() ? std::ldexp(1.0, std::ilogb(layout.scale) / 2) : 1),
        descent(std::move(source), model()) {}

  Model model() const {
    const Penalty& penalty = options.penalty;
    check_options(options, layout.transposed ? layout.cols : layout.rows, true);
    require_that(!layout.transposed || prefers_transpose(2, 1, options),
                 "only plain NMF can run on transposed data");
    Model model{
        {.precision = &penalty.precision,
         .weight = std::min(penalty.weight, heaviest_weight),
         .shrinkage = converted(penalty.coefficients, layout.scale / basis_scale, layout.scale),
         .extra = penalty.extra.get()},
        converted(penalty.basis, basis_scale, layout.scale),
        options.fixed,
        options.method,
        options.tol,
        options.keep_zeros};
    if (layout.transposed) {
      std::swap(model.coefficients.shrinkage, model.basis_shrinkage);
      std::swap(model.coefficients.frozen, model.frozen_basis);
    }
    return model;
  }

  Descent& started() {
    require_that(!descent.current().w.empty(), "the solver needs a start");
    return descent;
  }

  // What turns the rows of the descent's two factors into the caller's. On transposed data its
  // H is the caller's W', and the unit length moves over to the other factor.
  std::pair<std::vector<double>, std::vector<double>> output_scales() {
    const Iterate& now = started().current();
    std::vector<double> small(options.rank, basis_scale / layout.scale),
        wide(options.rank, 1 / basis_scale);
    if (layout.transposed) std::swap(small, wide);
    for (Index k = 0; k < options.rank; ++k) {
      wide[k] *= now.rescale[k];
      if (!layout.transposed || options.penalty.shrinks()) continue;
      const double length = std::sqrt(now.own_gram(k, k));
      small[k] = length > 0 ? 1 / length : 0;
      wide[k] *= length;
    }
    return {small, wide};
  }

  // The caller's W' or H.
  Matrix factor(bool basis) {
    const auto [small, wide] = output_scales();
    const bool in_source = basis != layout.transposed;
    if (!in_source) return copied(descent.current().w.view(), {threads}, small);
    Matrix rows = descent.source->read_basis();
    scale_rows(rows, wide, {threads});
    return rows;
  }

  double unscaled(double squares) const {
    return std::max(squares, 0.0) / layout.scale / layout.scale;
  }

  const Options options;
  const Layout layout;
  const double
      basis_scale;  // The descent holds H times this, and W times the rest of layout.scale.
  Descent descent;
  int threads = 1;             // Of the last iteration, for reading the factors out.
  std::optional<Start> start;  // Until it is finished.
};

Solver::Solver(const Data& data, Options options, const Execution& execution)
    : Solver(Dataset(data, execution), std::move(options), execution) {}

Solver::Solver(const Dataset& data, Options options, const Execution& execution)
    : Solver(source_for(data, options, execution), options) {}

Solver::Solver(std::shared_ptr<Source> source, Options options) {
  require_that(source != nullptr, "the solver needs a source");
  self_ = std::make_unique<Implementation>(std::move(source), std::move(options));
}

Solver::Solver(Solver&&) noexcept = default;
Solver::~Solver() = default;

void Solver::start(std::uint64_t seed, const Execution& execution) {
  restart();
  self_->descent.model = self_->model();
  self_->descent.model.frozen_basis = self_->descent.model.coefficients.frozen = 0;
  // A start that single precision could not judge is made again.
  do self_->start.emplace(self_->descent, self_->options.rank, seed, execution);
  while (self_->descent.widen(false, execution));
}

void Solver::start_from(View<const double> coefficients, View<const double> basis,
                        const Execution& execution) {
  const Layout& layout = self_->layout;
  const Index rank = self_->options.rank;
  View<const double> small = coefficients.transposed(), wide = basis;
  double small_scale = layout.scale / self_->basis_scale, wide_scale = self_->basis_scale;
  if (layout.transposed) std::swap(small, wide), std::swap(small_scale, wide_scale);
  require_that(small.rows == rank && small.cols == layout.rows && wide.rows == rank &&
                   wide.cols == layout.cols,
               "the start must have shapes (rows, rank) and (rank, columns)");
  require_that(all_nonnegative(small) && all_nonnegative(wide),
               "the start must be finite and nonnegative");

  std::vector<double> small_scales(rank, small_scale), wide_scales(rank, wide_scale);
  for (Index k = 0; k < rank && self_->descent.model.invariant(); ++k) {
    // The source may hold floats, so its factor is brought near 1.
    wide_scales[k] = unit_scale(checked_maximum(wide.block(k, 0, 1, wide.cols), execution));
    small_scales[k] = layout.scale / wide_scales[k];
  }
  Matrix w(small);
  scale_rows(w, small_scales);
  restart();
  self_->descent.model = self_->model();
  self_->start.reset();
  self_->descent.source->write_basis(wide, wide_scales);
  self_->descent.start_with(std::move(w), {}, execution);
  require_that(std::isfinite(self_->descent.current().objective),
               "the start is far too large for the data");
}

Progress Solver::step(const Execution& execution) {
  Descent& descent = self_->started();
  self_->threads = execution.threads;
  std::optional<Start>& start = self_->start;
  if (!start) return descent.step(execution);
  if (!history().empty()) {
    const bool moved = std::exchange(start, {})->finish(descent, execution);
    return moved ? descent.progress(false) : descent.step(execution);
  }
  start->solves_basis() ? descent.update_coefficients(execution) : void(descent.step(execution));
  return {descent.objective(), 0, 1};  // It cannot end yet.
}

double Solver::weakest_component(const Execution& execution) const {
  return self_->descent.weakest_component(execution);
}

bool Solver::doubts(double decrease, const Execution& execution) {
  return self_->descent.doubts(decrease, execution);
}

void Solver::update_coefficients(const Execution& execution) {
  Descent& descent = self_->started();
  self_->layout.transposed ? descent.update_basis(execution)
                           : descent.update_coefficients(execution);
}

void Solver::update_basis(const Execution& execution) {
  Descent& descent = self_->started();
  self_->layout.transposed ? descent.update_coefficients(execution)
                           : descent.update_basis(execution);
}

void Solver::couple(Coupling coupling, const Execution& execution) {
  const Layout& layout = self_->layout;
  const auto& weights = coupling.frame_weights;
  require_that(
      !layout.transposed && !self_->options.penalty.shrinks() && !self_->options.penalty.extra,
      "a coupled fit needs untransposed data, and no sparsity, l1 or l2 penalty");
  require_that((weights.empty() || Index(weights.size()) == layout.rows) &&
                   std::ranges::all_of(weights, [](double d) { return d > 0 && std::isfinite(d); }),
               "there must be one positive weight for each frame");
  require_that(nonnegative(coupling.strength) && std::isfinite(coupling.constant),
               "the coupling must be finite and nonnegative");
  if (!coupling.pull.empty()) {
    require_that(coupling.pull.rows() == layout.rows &&
                     coupling.pull.cols() == self_->options.rank &&
                     all_nonnegative(coupling.pull.view()) && coupling.strength > 0,
                 "the pull must be nonnegative, of shape (frames, rank), with a positive strength");
    coupling.pull = Matrix(coupling.pull.view().transposed());
    scale_rows(coupling.pull, std::vector<double>(self_->options.rank, layout.scale));
  }
  coupling.constant = coupling.constant * layout.scale * layout.scale;
  self_->start.reset();
  self_->started().couple(std::move(coupling), execution);
  resume();
}

Matrix Solver::coefficients() const {
  return copied(self_->factor(false).view().transposed(), {self_->threads});
}
Matrix Solver::basis() const { return self_->factor(true); }
double Solver::objective() const { return self_->unscaled(self_->started().current().objective); }

std::vector<double> Solver::frame_errors(const Execution& execution) const {
  require_that(!self_->layout.transposed, "errors by frame need untransposed data");
  std::vector<double> errors = self_->started().frame_errors(execution);
  for (double& error : errors) error = self_->unscaled(error);
  return errors;
}

}  // namespace pynmf
