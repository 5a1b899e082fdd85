// The owning matrix in which the library returns its results.
#pragma once

#include <memory>
#include <vector>

#include "pynmf/view.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// A row-major matrix of doubles.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols, double value = 0)
      : rows_(rows), cols_(cols), values_(rows * cols, value) {}

  /// Every entry must be written before it is read.
  static Matrix uninitialized(Index rows, Index cols) {
    Matrix out;
    out.rows_ = rows, out.cols_ = cols, out.values_.resize(rows * cols);
    return out;
  }

  /// Copies a view.
  template <class T>
  explicit Matrix(View<T> source) : Matrix(uninitialized(source.rows, source.cols)) {
    for (Index i = 0; i < rows_; ++i)
      for (Index j = 0; j < cols_; ++j) (*this)(i, j) = source(i, j);
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index size() const { return rows_ * cols_; }
  bool empty() const { return values_.empty(); }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }
  double* row(Index i) { return data() + i * cols_; }
  const double* row(Index i) const { return data() + i * cols_; }
  double& operator()(Index i, Index j) { return values_[i * cols_ + j]; }
  double operator()(Index i, Index j) const { return values_[i * cols_ + j]; }
  View<double> view() { return {data(), rows_, cols_}; }
  View<const double> view() const { return {data(), rows_, cols_}; }

 private:
  // Leaves new entries as they are, unless it is given their value.
  template <class T>
  struct Allocator : std::allocator<T> {
    void construct(T*) noexcept {}
    void construct(T* place, T value) noexcept { *place = value; }
  };

  Index rows_ = 0;
  Index cols_ = 0;
  std::vector<double, Allocator<double>> values_;
};

}  // namespace pynmf
#pragma GCC visibility pop
