// The calls that serve every loss and storage, by choosing the model.
#include <cfloat>

#include "fit/check.hpp"
#include "models/squared/encode.hpp"
#include "models/weighted/encode.hpp"
#include "pynmf/weighted.hpp"

namespace pynmf {

std::unique_ptr<FactorSolver> make_solver(const Dataset& data, Options options,
                                          const Execution& execution) {
  if (data.plain()) return std::make_unique<Solver>(data, std::move(options), execution);
  return std::make_unique<weighted::Solver>(data, std::move(options), execution);
}

Matrix encode(const Dataset& data, Reals basis, const Penalty& penalty, const Execution& execution,
              Method method) {
  const Index rank = std::visit([](auto h) { return h.rows; }, basis);
  check_model(penalty, method, rank, data.layout().rows, data.plain());
  if (data.plain()) return least_squares(data, basis, penalty, method, execution);
  return weighted::least_loss(data, basis, penalty, execution);
}

double reconstruction_error(const Dataset& data, View<const double> coefficients,
                            View<const double> basis, const Execution& execution) {
  return data.plain() ? data.residual_norm(coefficients, basis, execution)
                      : weighted::root_of_loss(data, coefficients, basis, execution);
}

Factorization factorize(const Dataset& data, const Options& options, Index max_iterations,
                        const Execution& execution) {
  std::unique_ptr<FactorSolver> solver = make_solver(data, options, execution);
  solver->start(0, execution);
  const bool converged = solver->advance(max_iterations, execution);
  Factorization fit{{}, solver->basis(), solver->history(), converged};
  for (double& value : std::span(fit.basis.data(), data.single() ? fit.basis.size() : 0))
    value = value < FLT_MAX ? float(value) : value;
  if (options.method == Method::published) {
    fit.coefficients = solver->coefficients();
  } else {
    solver.reset();  // Frees the packed copy.
    fit.coefficients = encode(data, fit.basis.view(), options.penalty, execution);
  }
  return fit;
}

}  // namespace pynmf
