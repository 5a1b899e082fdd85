// The calls that need no alternation.
#include "models/weighted/encode.hpp"

#include <algorithm>
#include <cmath>

#include "models/weighted/gap_prior.hpp"
#include "models/weighted/problem.hpp"
#include "penalty/coefficient_step.hpp"

namespace pynmf::weighted {

Matrix least_loss(const Dataset& given, Reals any_basis, const Penalty& penalty, const Matrix& last,
                  const Execution& execution) {
  Buffer<double> room;
  const View<const double> basis = std::visit([&](auto h) { return rounded(h, room); }, any_basis);
  const Guess guess = guess_gaps(given, penalty, false, execution).guess;
  for (bool precise = false;; precise = true) {
    Problem problem(given, penalty,
                    {basis.rows, given.observations().beta, !penalty.precision.empty(), precise},
                    guess, penalty.gaps.weight > 0, execution);
    problem.set_prior(penalty.gaps);
    Factors factors{Matrix(), problem.taken(basis, columns)};
    auto& [w, h] = factors;
    // A scale-free penalty squares the lengths of the components, which are free, and could
    // overflow.
    std::vector<double> scales(basis.rows, 1);
    for (Index k = 0; k < basis.rows && problem.scale_free.active(); ++k)
      scales[k] = unit_scale(
          checked_maximum(View<const double>(h.view().block(k, 0, 1, h.cols())), execution));
    scale_rows(h, scales);
    w = problem.scale_free.solve(problem.step(Rule::solve, rows), h, execution);
    const double loss = given.single() || !last.empty() ? problem.loss(factors, execution) : 0;
    if (problem.is_too_coarse(factors, loss)) continue;
    if (!last.empty()) {
      Factors other{problem.taken(last.view(), rows), problem.taken(basis, columns)};
      const double rival = problem.loss(other, execution) + problem.penalty(other);
      if (!(loss + problem.penalty(factors) <= rival * (1 + 1e-6) + 1e-25 * problem.count))
        return last;
    }
    for (double& scale : scales) scale /= problem.root;
    scale_rows(w, scales);
    return Matrix(w.view().transposed());
  }
}

double root_of_loss(const Dataset& data, View<const double> coefficients, View<const double> basis,
                    const Execution& execution) {
  const Penalty none;
  const Problem problem(data, none, {basis.rows, data.observations().beta}, {}, false, execution);
  Factors factors{problem.taken(coefficients, rows), problem.taken(basis, columns)};
  return shifted(std::sqrt(std::max(problem.loss(factors, execution), 0.0)),
                 -problem.pass->loss_exponent() / 2);
}

GradientParts basis_gradient(const Dataset& data, View<const double> coefficients,
                             View<const double> basis, const Execution& execution) {
  const Penalty none;
  const Problem problem(data, none, {basis.rows, data.observations().beta}, {}, false, execution);
  Matrix h = problem.taken(basis, columns);
  std::array parts{h, h};
  problem.pass->run({.rule = Rule::split, .side = columns, .parts = &parts}, h,
                    problem.taken(coefficients, rows), execution);
  const std::vector units(basis.rows, shifted(problem.root, -problem.pass->loss_exponent()));
  for (Matrix& part : parts) scale_rows(part, units);
  return {std::move(parts[0]), std::move(parts[1])};
}

}  // namespace pynmf::weighted
