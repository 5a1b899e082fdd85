// The update rules for one entry of a factor, on scalars and vectors alike.
#pragma once

namespace pynmf {

// Of Douglas-Rachford steps: 1 is the plain method, and 2 the limit of its convergence.
constexpr double relaxation = 1.7;

// The modified multiplicative update (Lin 2007). The gradient is 2 (denominator - numerator). An
// entry that should grow is first lifted to sigma, so that it cannot stick at zero.
template <class V>
[[gnu::always_inline]] inline V lifted(V value, V gradient, V sigma) {
  return gradient < 0 ? (value > sigma ? value : sigma) : value;
}

// `denominator` is that of the lifted factor.
template <class V>
[[gnu::always_inline]] inline V multiplied(V value, V lifted, V gradient, V denominator, V delta) {
  const V next = value - lifted * gradient / (2 * denominator + delta);
  return next > 0 ? next : V{};
}

template <class V>
[[gnu::always_inline]] inline V extrapolated(V value, V previous, V momentum) {
  const V next = value + momentum * (value - previous);
  return next > 0 ? next : V{};
}

}  // namespace pynmf
