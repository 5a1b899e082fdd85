// The basis step of online NMF, which knows the rows seen so far only by the sums W'W and W'X.
#pragma once

#include <vector>

#include "pynmf/source.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

struct OnlineStep {
  View<const double> gram;   ///< The sum W'W, with this batch and any ridge.
  View<const double> past;   ///< The sum W'X before this batch,
  std::vector<double> keep;  ///< and the factor on each of its rows.
  double offset = 0;         ///< The weight of the L1 penalty.
  double anchor = 0;         ///< The weight of |H - H_old|^2.
  int sweeps = 1;
};

/// Turns `sum`, a batch's W'X, into the whole sum. Then sweeps H from `basis` towards the least
///     <H, gram H> - 2 <sum - offset, H> + anchor |H - basis|^2,
/// and writes it to `out`. Returns three rows, with an entry for each component: <h, h>,
/// <h, h_old> and <h_old, the batch's W'X>.
Matrix absorb(const OnlineStep& step, View<double> sum, View<const double> basis, View<double> out,
              const Execution& execution);

}  // namespace pynmf
#pragma GCC visibility pop
