#include "alignment/soft_step.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using Floats = Vec<float>;
using Integers = Vec<std::int32_t>;

// exp(x) for x <= 0, to 1e-6; zero below exp(-20).
PYNMF_INLINE Floats decay(Floats x) {
  const Floats floor = splat(-20.0f);
  const Floats power = max(x, floor) * 1.44269504f;
  const Integers whole = __builtin_convertvector(power - 0.5f, Integers);
  const Floats rest = (power - __builtin_convertvector(whole, Floats)) * 0.69314718f;
  Floats series = splat(1.0f);
#pragma GCC unroll 6
  for (int k = 6; k >= 1; --k) series = 1.0f + series * (rest * (1.0f / k));
  return x > floor ? Floats(Integers(series) + whole * (1 << 23)) : Floats{};
}

// log(x) for 1 <= x <= 3, to 1e-6, as log(sqrt 3) + 2 atanh(z).
PYNMF_INLINE Floats log_1_to_3(Floats x) {
  const Floats z = (x - 1.73205081f) / (x + 1.73205081f), s = z * z;
  return 0.54930614f +
         z * (2.0f + s * (2.0f / 3 + s * (2.0f / 5 + s * (2.0f / 7 + s * (2.0f / 9)))));
}

void step(const SoftDiagonal& d) {
  for (Index i = 0; i < d.count; i += lanes<float>) {
    const Floats cost = load(d.cost + i), corner = load(d.corner + i) + cost;
    const Floats above = load(d.above + i) + load(d.above_penalty + i);
    const Floats beside = load(d.beside + i) + load(d.beside_penalty + i);
    const Floats least = min(corner, min(above, beside));
    const Floats by_above = decay(least - above), by_beside = decay(least - beside);
    const Floats sum = decay(least - corner) + by_above + by_beside, share = 1.0f / sum;
    store(d.total + i, least + (cost - log_1_to_3(sum)));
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
