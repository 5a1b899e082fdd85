// Subspace iteration, on a source's own pass.
#include <algorithm>

#include "fit/random.hpp"
#include "linalg/dense.hpp"
#include "linalg/spans.hpp"
#include "pynmf/linalg.hpp"
#include "runtime/check.hpp"

namespace pynmf {
namespace {

constexpr Index spare = 10, rounds = 5;

}  // namespace

SingularPairs leading_singular_pairs(const Dataset& data, Index rank, std::uint64_t seed,
                                     const Execution& execution) {
  const Layout& layout = data.layout();
  const Index side = std::min(layout.rows, layout.cols);
  require_that(rank >= 1 && rank <= side, "the rank must be from 1 to the shorter side of X");
  const auto source = data.source(layout.rows > layout.cols, execution);
  BasisStep step{.rule = BasisStep::Rule::assign,
                 .left = Random(seed).matrix(std::min(rank + spare, side), side, -1)};
  for (Index round = 0;; ++round) {
    orthonormalize(step.left, execution);
    if (round == rounds) break;
    step.left = source->pass(step, execution).cross;
  }
  const Matrix rotation = eigenvectors(source->pass(step, execution).gram, rank, execution);
  step.left = multiply(rotation.view(), step.left.view(), execution);
  source->pass(step, execution);
  source->accept();
  if (source->layout.transposed) return {source->read_basis(), step.left};
  return {step.left, source->read_basis()};
}

}  // namespace pynmf
