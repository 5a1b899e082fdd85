// The beta-divergence and its derivatives, entry by entry. For kernel sources only.
#pragma once

#include "runtime/vector_math.hpp"

namespace pynmf::PYNMF_ISA {

// y^(beta - 1)
template <class T>
PYNMF_INLINE Vec<T> power_below(Vec<T> y, T beta) {
  if (beta == 1) return splat(T(1));
  if (beta == 2) return y;
  return beta == 0 ? reciprocal<T>(y) : exponential<T>((beta - 1) * logarithm<T>(y));
}

// d(x | y) under beta 1, for ratio = x / y.
template <class T>
PYNMF_INLINE Vec<T> kullback_leibler(Vec<T> ratio, Vec<T> y) {
  return y * (ratio * logarithm<T>(ratio) - (ratio - 1));
}

// Entries x with their weights m, and their predictions y.
template <class T>
struct Entry {
  PYNMF_INLINE Entry(Vec<T> x, Vec<T> m, Vec<T> y, T beta)
      : x(x), m(m), y(y), below(power_below(y, beta)), beta(beta) {
    if (beta != 2) inverse = reciprocal<T>(y), ratio = x * inverse;
  }

  // Half the loss has the slope falling - rising in y. Its curvature is cut off at zero.
  PYNMF_INLINE Vec<T> falling() const { return m * below; }
  PYNMF_INLINE Vec<T> rising() const { return beta == 2 ? m * x : falling() * ratio; }
  PYNMF_INLINE Vec<T> slope() const { return (y - x) * (beta == 2 ? m : falling() * inverse); }
  PYNMF_INLINE Vec<T> curvature() const {
    if (beta == 1) return rising() * inverse;
    return max((beta - 1) * falling() + (2 - beta) * rising(), Vec<T>{}) * inverse;
  }

  PYNMF_INLINE Vec<T> loss() const { return m > 0 ? m * divergence() : Vec<T>{}; }

  // Each form keeps its relative accuracy as y nears x.
  PYNMF_INLINE Vec<T> divergence() const {
    if (beta == 2) return T(0.5) * (x - y) * (x - y);
    if (beta == 1) return kullback_leibler<T>(ratio, y);
    const Vec<T> excess = ratio - 1;
    if (beta == 0) return excess - logarithm<T>(ratio);
    const Vec<T> own = x > 0 ? exponential<T>(beta * logarithm<T>(x)) : Vec<T>{};
    Vec<T> series = splat(T(1));
    PYNMF_UNROLL for (int n = 8; n > 2; --n) series = 1 + series * excess * ((beta + 1 - n) / n);
    return excess * excess < T(sizeof(T) == 4 ? 2e-2 : 2e-4)
               ? T(0.5) * below * y * excess * excess * series
               : (own + below * ((beta - 1) * y - beta * x)) * (1 / (beta * (beta - 1)));
  }

  Vec<T> x, m, y, below, inverse = {}, ratio = {};
  T beta;
};

// Under beta 1 the slope along a coordinate u is cost - gain(u), where gain = sum m x g / y falls
// at the rate `bend`. Neither step below passes the minimum, so neither needs a line search.
// Upwards, gain(u + t) >= gain / (1 + t bend / gain) by Jensen's inequality, and the step solves
// for that. Downwards, u times the slope is convex, and the step is Newton's on that product.
template <class V, class T>
PYNMF_INLINE V kullback_leibler_step(V u, V gain, V bend, V cost, T l2) {
  const V slope = cost - gain;
  const auto down = [&] {
    // When so little would be kept, what rests on u alone is worth far less than u costs.
    const V kept = u * (bend + l2) / (u * (bend + l2) + slope);
    return kept > T(1e-3) ? u * kept : V{};
  };
  const auto up = [&] {
    const V rate = bend / gain, linear = l2 + cost * rate;
    return u -
           slope / (l2 > 0 ? (linear + root(linear * linear - 4 * l2 * rate * slope)) / 2 : linear);
  };
  return slope > 0 ? down() : gain > 0 ? up() : l2 > 0 ? u - slope / l2 : V{};
}

}  // namespace pynmf::PYNMF_ISA
