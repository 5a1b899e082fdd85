// The solver for weights, masks and beta losses. factorize() in nmf.hpp chooses it by itself.
//
// Time follows the stored entries of sparse values under beta 1 without weights, and under any beta
// when the weights are one sparse matrix of the same pattern. In all other cases every entry is
// visited, a few rows or columns at a time.
#pragma once

#include "pynmf/nmf.hpp"

#pragma GCC visibility push(default)
namespace pynmf::weighted {

using pynmf::Entries, pynmf::Observations;

/// Its objective never rises.
class Solver : public FactorSolver {
 public:
  Solver(const Observations& observations, Options options, const Execution& execution = {});
  Solver(const Dataset& data, Options options, const Execution& execution = {});
  Solver(Solver&&) noexcept;
  ~Solver() override;

  /// From a short fit under the squared loss, of data that is rescaled to resemble this loss.
  void start(std::uint64_t seed = 0, const Execution& execution = {}) override;
  void start_from(View<const double> coefficients, View<const double> basis,
                  const Execution& execution = {}) override;
  /// Starts near factors that were fitted under another loss, or to part of the data: it moves
  /// them off zero and takes a first step. One of them may be empty, and is then estimated.
  void start_near(View<const double> coefficients, View<const double> basis,
                  const Execution& execution = {});

  Matrix coefficients() const override;
  Matrix basis() const override;
  double objective() const override;
  GapPrior gap_prior() const override;

 private:
  Progress step(const Execution& execution) override;
  double weakest_component(const Execution& execution) const override;

  class Implementation;
  std::unique_ptr<Implementation> self_;
};

using pynmf::encode, pynmf::reconstruction_error;

/// The two sums of a multiplicative update, for online methods to accumulate. Half the gradient of
/// the loss is denominator - numerator. Both have the shape of the basis.
struct GradientParts {
  Matrix numerator, denominator;
};
GradientParts basis_gradient(const Dataset& data, View<const double> coefficients,
                             View<const double> basis, const Execution& execution = {});
inline GradientParts basis_gradient(const Observations& observations,
                                    View<const double> coefficients, View<const double> basis,
                                    const Execution& execution = {}) {
  return basis_gradient(Dataset(observations, execution), coefficients, basis, execution);
}

}  // namespace pynmf::weighted
#pragma GCC visibility pop
