// Arithmetic on whole matrices, and checks of arguments.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "margin/kernels.hpp"
#include "pynmf/source.hpp"
#include "runtime/check.hpp"

namespace pynmf::margin {

inline double inner(const Matrix& a, const Matrix& b) {
  return kernels<MarginKernels>().inner(a.data(), b.data(), a.size());
}

// a = keep * a + weight * b.
inline void blend(double keep, Matrix& a, double weight, const Matrix& b) {
  kernels<MarginKernels>().blend(keep, a.data(), weight, b.data(), a.data(), a.size());
}

inline void scale(Matrix& a, double factor) { blend(factor, a, 0, a); }

inline Matrix transpose(const Matrix& a) { return Matrix(a.view().transposed()); }

inline Index rows_of(const Data& data) {
  return std::visit([](auto x) { return x.rows; }, data);
}
inline Index cols_of(const Data& data) {
  return std::visit([](auto x) { return x.cols; }, data);
}

// The largest magnitude in a matrix, which must be finite.
template <class T>
double checked_peak(View<const T> a, const char* name) {
  if (std::abs(a.row_stride) < std::abs(a.col_stride)) a = a.transposed();
  double peak = 0;
  bool finite = true;
  for (Index i = 0; i < a.rows; ++i) {
    if constexpr (std::is_same_v<T, double>) {
      if (a.col_stride == 1 && a.cols > 0) {
        const double size = kernels<MarginKernels>().peak(&a(i, 0), a.cols);
        finite &= size < HUGE_VAL;
        peak = std::max(peak, size);
        continue;
      }
    }
    for (Index j = 0; j < a.cols; ++j) {
      const double size = std::abs(double(a(i, j)));
      finite &= size < HUGE_VAL;
      peak = std::max(peak, size);
    }
  }
  if (!finite) throw std::invalid_argument(std::string(name) + " holds NaN or infinity");
  return peak;
}

// Bounds what is squared and summed without being rescaled.
inline void require_moderate(View<const double> a, const std::string& name) {
  if (checked_peak(a, name.c_str()) > 1e30)
    throw std::invalid_argument(name + " holds a value above 1e30; scale it down");
}

inline void require_weight(double value, const std::string& name) {
  if (!(value >= 0 && value <= 1e12)) throw std::invalid_argument(name + " must be from 0 to 1e12");
}

}  // namespace pynmf::margin
