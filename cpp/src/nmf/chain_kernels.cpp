#include "nmf/chain_kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<double>;
constexpr Index width = lanes<double>;

// Calls body(t) for vectors that cover the frames with two neighbours. The last may overlap.
template <class Body>
PYNMF_INLINE void for_each_inner(Index size, const Body& body) {
  for (Index t = 1; t < size - 1; t += width) body(min(t, size - 1 - width));
}

bool relax(Chain chain, const double* target, double* w, double* work) {
  const Index n = chain.size;
  const double *const band = chain.band, weight = chain.weight;
  if (n < width + 2) return false;

  // Each step multiplies the largest error by at most `rate`.
  double* const reciprocal = work + n;
  V rates{};
  for (Index t = 0; t < n; ++t)
    reciprocal[t] = 1 / (chain.curvature[t] + weight * chain.diagonal[t] + 1e-300);
  for_each_inner(n, [&](Index t) {
    rates = max(rates, -(load(band + t - 1) + load(band + t)) * load(reciprocal + t));
  });
  double rate = max(-band[0] * reciprocal[0], -band[n - 2] * reciprocal[n - 1]);
  for (int lane = 0; lane < width; ++lane) rate = max(rate, rates[lane]);
  rate *= weight;
  if (!(rate < 0.05 * width) || rate == 0) return false;

  const auto step = [=](const double* from, double* to) {
    to[0] = max(0.0, (target[0] - weight * band[0] * from[1]) * reciprocal[0]);
    to[n - 1] = max(0.0, (target[n - 1] - weight * band[n - 2] * from[n - 2]) * reciprocal[n - 1]);
    for_each_inner(n, [=](Index t) {
      const V neighbors =
          load(band + t - 1) * load(from + t - 1) + load(band + t) * load(from + t + 1);
      store(to + t, max((load(target + t) - weight * neighbors) * load(reciprocal + t), V{}));
    });
  };
  for (double error = 1; error > 1e-12; error *= rate * rate) step(w, work), step(work, w);
  return true;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const ChainKernels& ChainKernels::compiled() {
  static constexpr ChainKernels table{PYNMF_ISA::relax};
  return table;
}

template const ChainKernels& ChainKernels::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
