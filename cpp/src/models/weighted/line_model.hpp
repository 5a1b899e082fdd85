// The quadratic model of one line of high rank, and its minimum. For kernel sources only.
//
// The method is that of pivoting.hpp. A model in each lane would overflow the cache here, and every
// lane would wait for the slowest. So vectors lie along the rows of a single model.
#pragma once

#include "runtime/vector_math.hpp"

namespace pynmf::PYNMF_ISA {

// Minimises x'Gx - 2b'x over x >= 0. G may be singular. Its factorisation is kept up to the first
// variable that joins or leaves the free ones, so those that are surest to stay should come first.
class LineModel {
  using V = Vec<double>;
  static constexpr Index width = lanes<double>;

 public:
  static Index work_size(Index rank) { return (2 * rank + 9) * stride_of(rank); }

  LineModel() = default;
  // A model of zeros. Fill G, call normalize(), and then minimize() for any number of slopes.
  LineModel(Index size, double* work)
      : size(size), end_(ceil_div(size, width) * width), stride_(stride_of(size)) {
    const auto part = [&](Index n) { return work + n * stride_; };
    x = part(0), slope = part(1), scales = part(2), b_ = part(3), z_ = part(4), inverse_ = part(5);
    factors_ = part(6), free_ = reinterpret_cast<Index*>(part(7));
    order_ = reinterpret_cast<Index*>(part(8)), gram_ = part(9), lower_ = part(9 + size);
    __builtin_memset(work, 0, (9 + size) * stride_ * sizeof(double));
  }

  PYNMF_INLINE double* gram(Index row) const { return gram_ + row * stride_; }

  // Scales G to a unit diagonal, with a ridge of this share. Returns whether it was finite.
  bool normalize(double ridge) {
    for (Index i = 0; i < size; ++i) {
      if (!is_finite(gram(i)[i])) return false;
      scales[i] = gram(i)[i] > 0 ? 1 / root(gram(i)[i] * (1 + ridge)) : 0;
    }
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < end_; j += width) {
        const V entries = load(gram(i) + j) * scales[i] * load(scales + j);
        store(gram(i) + j, is_finite(entries) ? entries : V{});
      }
      gram(i)[i] = 1;
    }
    return true;
  }

  // Moves x to the minimum, given the slope Gx - b there. Returns x'Gx as it was.
  double minimize() {
    for (Index k = 0; k < size; ++k) b_[k] = -slope[k];
    add_product(x, b_);
    double square = 0, tolerance = 0;
    for (Index k = 0; k < size; ++k) {
      square += (b_[k] + slope[k]) * x[k];
      tolerance = max(tolerance, 1e-13 * max(b_[k], -b_[k]));
    }
    for (int sweep = 0; sweep < 4; ++sweep) {  // They save rounds of pivoting.
      for (Index k = 0; k < size; ++k) {
        const double change = max(-slope[k], -x[k]);
        if (change != 0) x[k] += change, add(change, gram(k), 0, slope);
      }
    }
    for (Index k = 0; k < size; ++k) set_free(k, x[k] > 0);
    pivot(tolerance);
    return square;
  }

  Index size = 0;
  double *x = nullptr, *slope = nullptr, *scales = nullptr;

 private:
  static Index stride_of(Index size) { return (ceil_div(size, 8) | 1) * 8; }

  // out += factor * row, from the vector that holds entry `first`.
  PYNMF_INLINE void add(double factor, const double* row, Index first, double* out) const {
    for (Index j = first - first % width, end = end_; j < end; j += width)
      store(out + j, load(out + j) + factor * load(row + j));
  }

  // out += the rows in order_ times factors_, from entry j on, in blocks and then in smaller ones.
  template <int Vectors = 8>
  PYNMF_INLINE void combine(const double* rows, Index count, Index j, double* out) const {
    for (; j + Vectors * width <= end_; j += Vectors * width) {
      V sums[Vectors];
      PYNMF_UNROLL for (int c = 0; c < Vectors; ++c) sums[c] = load(out + j + c * width);
      for (Index p = 0; p < count; ++p) {
        const double* const row = rows + order_[p] + j;
        PYNMF_UNROLL for (int c = 0; c < Vectors; ++c) sums[c] +=
            factors_[p] * load(row + c * width);
      }
      PYNMF_UNROLL for (int c = 0; c < Vectors; ++c) store(out + j + c * width, sums[c]);
    }
    if constexpr (Vectors > 1) combine<Vectors / 2>(rows, count, j, out);
  }

  // out += G values.
  void add_product(const double* values, double* out) {
    Index count = 0;
    for (Index k = 0; k < size; count += values[k++] != 0)
      order_[count] = k * stride_, factors_[count] = values[k];
    combine(gram_, count, 0, out);
  }

  PYNMF_INLINE void set_free(Index k, bool free) {
    if (free != bool(free_[k])) free_[k] = free, factored_ = min(factored_, k);
  }

  // G = LDL' among the free variables. Row k of lower_ is column k of LD for all later variables,
  // with zeros before them. A variable that depends on earlier ones is left out.
  void factor() {
    for (Index k = factored_; k < size; ++k) {
      inverse_[k] = 0;
      if (!free_[k]) continue;
      Index count = 0;
      for (Index p = 0; p < k; count += inverse_[p++] != 0)
        order_[count] = p * stride_, factors_[count] = -lower_[p * stride_ + k] * inverse_[p];
      double* const own = lower_ + k * stride_;
      const Index first = k - k % width;
      for (Index j = first; j < end_; j += width) store(own + j, load(gram(k) + j));
      combine(lower_, count, first, own);
      if (own[k] > 1e-13) inverse_[k] = 1 / own[k];
      for (Index j = first; j <= k; ++j) own[j] = 0;
    }
    factored_ = size;
  }

  // z = the unconstrained minimiser over the free variables, and the slope there.
  void solve_free() {
    factor();
    for (Index k = 0; k < size; ++k) z_[k] = b_[k], slope[k] = -b_[k];
    for (Index k = 0; k < size; ++k)
      if (inverse_[k] != 0) add(-z_[k] * inverse_[k], lower_ + k * stride_, k, z_);
    for (Index k = size; k-- > 0;) {
      V sum = {};
      for (Index j = end_ - width; inverse_[k] != 0 && j + width > k; j -= width)
        sum += load(lower_ + k * stride_ + j) * load(z_ + j);
      z_[k] = (z_[k] - sum_lanes(sum)) * inverse_[k];
    }
    add_product(z_, slope);
  }

  void pivot(double tolerance) {
    for (Index round = 0, fewest = size + 1, patience = 3; round < 50 + 10 * size; ++round) {
      solve_free();
      const auto reach = [&](Index k) { return z_[k] < 0 ? x[k] / (x[k] - z_[k]) : 3; };
      Index faults = 0;
      double step = 2;  // x + step (z - x) reaches the first bound.
      for (Index k = 0; k < size; ++k) {
        faults += z_[k] < 0 || (!free_[k] && slope[k] < -tolerance);
        step = min(step, reach(k));
      }
      const bool bold = patience > 0, arrive = bold || step > 1;
      for (Index k = 0; k < size; ++k) {
        const bool leave = bold ? z_[k] < 0 : reach(k) <= step;
        x[k] = leave ? 0 : max(arrive ? z_[k] : x[k] + step * (z_[k] - x[k]), 0.0);
        set_free(k, free_[k] ? !leave : arrive && slope[k] < -tolerance);
      }
      if (faults == 0) return;
      patience = bold && faults < fewest ? 3 : patience - 1;
      fewest = min(fewest, faults);
    }
  }

  Index end_ = 0, stride_ = 0, factored_ = 0;
  double *gram_ = nullptr, *lower_ = nullptr, *inverse_ = nullptr;
  double *b_ = nullptr, *z_ = nullptr, *factors_ = nullptr;
  Index *free_ = nullptr, *order_ = nullptr;
};

}  // namespace pynmf::PYNMF_ISA
