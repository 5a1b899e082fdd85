// The calls that serve every loss and storage, by choosing the model.
#include <cfloat>

#include "fit/check.hpp"
#include "linalg/elementwise.hpp"
#include "models/squared/encode.hpp"
#include "models/weighted/encode.hpp"
#include "pynmf/weighted.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

// Where the solve is not exact, it keeps `last` if that is better.
Matrix best_coefficients(const Dataset& data, Reals basis, const Penalty& penalty, Method method,
                         const Matrix& last, const Execution& execution) {
  const Index rank = std::visit([](auto h) { return h.rows; }, basis);
  check_model(penalty, method, rank, data.layout().rows, data.plain());
  require_that(last.empty() || (last.rows() == data.layout().rows && last.cols() == rank),
               "the factors must have shapes (rows, rank) and (rank, columns)");
  if (data.plain()) return least_squares(data, basis, penalty, method, last, execution);
  return weighted::least_loss(data, basis, penalty, last, execution);
}

}  // namespace

std::unique_ptr<FactorSolver> make_solver(const Dataset& data, Options options,
                                          const Execution& execution) {
  if (data.plain()) return std::make_unique<Solver>(data, std::move(options), execution);
  return std::make_unique<weighted::Solver>(data, std::move(options), execution);
}

Matrix encode(const Dataset& data, Reals basis, const Penalty& penalty, const Execution& execution,
              Method method) {
  return best_coefficients(data, basis, penalty, method, {}, execution);
}

double reconstruction_error(const Dataset& data, View<const double> coefficients,
                            View<const double> basis, const Execution& execution) {
  return data.plain() ? data.residual_norm(coefficients, basis, execution)
                      : weighted::root_of_loss(data, coefficients, basis, execution);
}

void finish(Factorization& fit, const Dataset& data, const Options& options,
            const Execution& execution) {
  Matrix &w = fit.coefficients, &h = fit.basis;
  for_each_run(data.single(), h.size(), execution, [&](Index, Index first, Index last) {
    for (double& value : std::span(h.data() + first, last - first))
      value = value < FLT_MAX ? float(value) : value;
  });
  if (options.method == Method::published) return;
  Penalty penalty = options.penalty;
  penalty.gaps = fit.gaps;
  w = best_coefficients(data, h.view(), penalty, options.method, w, execution);
  for (Index k = options.fixed; k < h.rows(); ++k) {
    Index t = 0;
    while (t < w.rows() && w(t, k) == 0) ++t;
    if (t == w.rows()) std::fill_n(h.row(k), h.cols(), 0);
  }
}

Factorization factorize(const Dataset& data, const Options& options, Index max_iterations,
                        const Execution& execution) {
  std::unique_ptr<FactorSolver> solver = make_solver(data, options, execution);
  solver->start(0, execution);
  const bool converged = solver->advance(max_iterations, execution);
  Factorization fit{solver->coefficients(), solver->basis(), solver->history(), converged,
                    solver->gap_prior()};
  solver.reset();  // Frees the packed copy.
  finish(fit, data, options, execution);
  return fit;
}

}  // namespace pynmf
