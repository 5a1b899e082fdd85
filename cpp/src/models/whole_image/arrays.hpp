// Arithmetic on whole matrices, and checks of arguments.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "models/whole_image/kernels.hpp"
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

// Whether products with this data are taken in float.
inline bool is_single(const Data& data) {
  return !std::holds_alternative<View<const double>>(data);
}

// Copies `size` entries of a row, from column `first` on.
inline void read_row(const Data& data, Index row, Index first, Index size, double* out) {
  std::visit(
      [=](auto x) {
        if (x.col_stride == 1) return void(std::copy_n(&x(row, first), size, out));
        for (Index j = 0; j < size; ++j) out[j] = x(row, first + j);
      },
      data);
}

// The largest magnitude in a matrix of floats or doubles, which must be finite.
template <class T>
double checked_peak(View<const T> a, const char* name) {
  if (std::abs(a.row_stride) < std::abs(a.col_stride)) a = a.transposed();
  if (a.row_stride == a.cols * a.col_stride) a = {a.data, 1, a.rows * a.cols, 0, a.col_stride};
  double peak = 0;
  for (Index i = 0; i < a.rows && a.cols > 0; ++i) {
    const double size = kernels<RealKernels<T>>().peak(&a(i, 0), a.cols, a.col_stride);
    if (!(size < HUGE_VAL))
      throw std::invalid_argument(std::string(name) + " holds NaN or infinity");
    peak = std::max(peak, size);
  }
  return peak;
}

// The same for any data. Bytes are taken to reach 255.
inline double peak_of(const Data& data, const char* name) {
  if (const auto* x = std::get_if<View<const float>>(&data)) return checked_peak(*x, name);
  if (const auto* x = std::get_if<View<const double>>(&data)) return checked_peak(*x, name);
  return 255;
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
