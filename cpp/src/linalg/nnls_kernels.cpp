#include "linalg/pivoting.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

void solve(View<const double> gram, const double* b, double* x, Index columns, double* work,
           const Execution& execution) {
  constexpr Index stride = tile_width<double>;
  pivoting::Problems<double> problems(gram, work);
  problems.execution = &execution;
  for (Index column = 0; column < columns; column += pivoting::width) {
    for (Index k = 0; k < gram.rows; ++k) {
      problems.b[k] = load(b + k * stride + column);
      problems.x[k] = load(x + k * stride + column);
    }
    problems.solve();
    for (Index k = 0; k < gram.rows; ++k) store(x + k * stride + column, problems.x[k]);
  }
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const NnlsKernels& NnlsKernels::compiled() {
  static constexpr NnlsKernels table{PYNMF_ISA::solve};
  return table;
}

template const NnlsKernels& NnlsKernels::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
