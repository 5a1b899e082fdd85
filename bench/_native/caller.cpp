// The C++ side of bench/embedding.py, which loads it with ctypes.
#include <pynmf/pynmf.hpp>
#include <string_view>

using namespace pynmf;

// A NumPy matrix. Strides count items.
struct Array {
  void* data;
  Index item_size, rows, cols, row_stride, col_stride;

  template <class T>
  View<T> view() const {
    return {static_cast<T*>(data), rows, cols, row_stride, col_stride};
  }
  Data values() const {
    if (item_size == 1) return view<const std::uint8_t>();
    return item_size == 4 ? Data(view<const float>()) : Data(view<const double>());
  }
  void fill(const Matrix& from) const {
    for (Index i = 0; i < rows; ++i)
      for (Index j = 0; j < cols; ++j) view<double>()(i, j) = from(i, j);
  }
};

template <class T>
void warp(std::string_view task, View<const T> a, View<const T> b, View<double> out) {
  if (task == "dtw") out(0, 0) = dtw(a, b).distance;
  if (task == "dtw_distance") out(0, 0) = dtw_distance(a, b);
  if (task != "dtw_matrix") return;
  std::vector<View<const T>> series;
  for (Index i = 0; i < a.rows; ++i) series.push_back(a.block(i, 0, 1, a.cols).transposed());
  dtw_matrix(series, series, out);
}

extern "C" void call(const char* name, Index repeats, Array x, Array y, Array out) {
  for (const std::string_view task = name; repeats > 0; --repeats) {
    if (task == "factorize") {  // y is W, and out is H.
      const auto fit = factorize(x.values(), {.rank = y.cols});
      y.fill(fit.coefficients), out.fill(fit.basis);
    } else if (task == "slow fit") {
      const Penalty penalty{Precision::autoregressive(x.rows), 0.3};
      const auto fit = factorize(x.values(), {.rank = y.cols, .penalty = penalty});
      out.view<double>()(0, 0) =
          reconstruction_error(x.values(), fit.coefficients.view(), fit.basis.view());
    } else if (task == "encode") {  // y is H, and out is W.
      out.fill(encode(x.values(), y.view<const double>()));
    } else if (x.item_size == 4) {
      warp(task, x.view<const float>(), y.view<const float>(), out.view<double>());
    } else {
      warp(task, x.view<const double>(), y.view<const double>(), out.view<double>());
    }
  }
}
