// A data matrix, packed once for the two products that the solver takes with it.
#pragma once

#include "pynmf/source.hpp"
#include "runtime/memory.hpp"

namespace pynmf::margin {

// X, n by m, stored as bands of rows, each a run of tiles. No sum is split between threads.
class Samples {
 public:
  Samples() = default;
  // X = scale * source, in float if `single`.
  Samples(const Data& source, double scale, bool single, const Execution& execution);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  double squared_norm() const { return squared_norm_; }

  // weights * X, for weights of k by n.
  Matrix combine(const Matrix& weights, const Execution& execution) const;
  // basis * X', for a basis of k by m.
  Matrix project(const Matrix& basis, const Execution& execution) const;

 private:
  template <class T, class Input>
  void pack(Buffer<T>& tiles, View<const Input> source, double scale, const Execution& execution);
  template <class T>
  Matrix combine(const Buffer<T>& tiles, const Matrix& weights, const Execution& execution) const;
  template <class T>
  Matrix project(const Buffer<T>& tiles, const Matrix& basis, const Execution& execution) const;

  Index rows_ = 0, cols_ = 0;
  double squared_norm_ = 0;
  Buffer<float> floats_;  // One of these two is empty.
  Buffer<double> doubles_;
};

}  // namespace pynmf::margin
