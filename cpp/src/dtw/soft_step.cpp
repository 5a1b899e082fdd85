#include "dtw/soft_step.hpp"

#include "runtime/vector_math.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using Floats = Vec<float>;

// exp(x) for x <= 0, but zero below exp(-20).
PYNMF_INLINE Floats decay(Floats x) { return x > -20 ? exponential<float>(x) : Floats{}; }

void step(const SoftDiagonal& d) {
  for (Index i = 0; i < d.count; i += lanes<float>) {
    const Floats cost = load(d.cost + i), corner = load(d.corner + i) + cost;
    const Floats above = load(d.above + i) + load(d.above_penalty + i);
    const Floats beside = load(d.beside + i) + load(d.beside_penalty + i);
    const Floats least = min(corner, min(above, beside));
    const Floats by_above = decay(least - above), by_beside = decay(least - beside);
    const Floats sum = decay(least - corner) + by_above + by_beside, share = 1.0f / sum;
    store(d.total + i, least + (cost - logarithm<float>(sum)));
    store(d.from_above + i, by_above * share);
    store(d.from_beside + i, by_beside * share);
  }
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const SoftKernels& SoftKernels::compiled() {
  static constexpr SoftKernels table{PYNMF_ISA::step};
  return table;
}

template const SoftKernels& SoftKernels::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf
