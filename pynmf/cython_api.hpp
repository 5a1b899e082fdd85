// The C++ half of cython_api.pyx: checks its C structs, and turns them into the core's types.
// Cython defines those structs after this file, so they come in as `auto`.
#pragma once

#include <algorithm>
#include <string>

#include "../cpp/bindings/gil.hpp"
#include "pynmf/dtw.hpp"
#include "pynmf/nmf.hpp"

namespace pynmf::cython {

inline const double default_tol = Options().tol;

inline void require_that(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Stops at Ctrl-C, with Python's exception pending.
inline Execution interruptible(int threads) {
  require_that(threads >= 0 && threads <= 1024, "threads must be from 0 to 1024");
  return {threads, bindings::signal_check()};
}

[[noreturn]] inline void refuse(const char* name, const std::string& reason) {
  throw std::invalid_argument(name + reason);
}

template <class T>
bool holds(const auto& array) {
  return Index(array.dtype) == sizeof(T);
}

template <class T>
View<T> view(const auto& array, const char* name) {
  constexpr Index size = sizeof(T);
  if (!holds<T>(array)) refuse(name, size == 4 ? " must hold floats" : " must hold doubles");
  if (!array.data || array.rows < 1 || array.cols < 1) refuse(name, " is empty");
  if (array.row_stride % size || array.col_stride % size || std::uintptr_t(array.data) % size)
    refuse(name, " is not aligned in memory: strides count bytes");
  return {static_cast<T*>(array.data), array.rows, array.cols, array.row_stride / size,
          array.col_stride / size};
}

// Calls use() on the view of an array of floats or doubles.
auto with_reals(const auto& array, const char* name, const auto& use) {
  return holds<float>(array) ? use(view<float>(array, name)) : use(view<double>(array, name));
}

void check_shape(const auto& array, const char* name, Index rows, Index cols) {
  const auto shape = [](Index m, Index n) { return std::to_string(m) + " x " + std::to_string(n); };
  if (array.rows != rows || array.cols != cols)
    refuse(name, " must be " + shape(rows, cols) + "; got " + shape(array.rows, array.cols));
}

// Dynamic time warping.

auto on_series(const auto& a, const auto& b, const auto& given, const auto& call) {
  const DtwOptions options{.radius = given.radius,
                           .max_slope = given.max_slope,
                           .metric = DtwMetric(given.metric),
                           .steps = DtwSteps(given.steps),
                           .penalty = given.penalty,
                           .open_begin = bool(given.open_begin),
                           .open_end = bool(given.open_end)};
  return with_reals(a, "a", [&]<class T>(View<T> first) {
    return call(View<const T>(first), view<const T>(b, "b"), options, interruptible(given.threads));
  });
}

double distance(const auto& a, const auto& b, const auto& options) {
  return on_series(a, b, options, [](const auto&... all) { return dtw_distance(all...); });
}

Index warp(const auto& a, const auto& b, const auto& options, Index* path, Index capacity,
           double* cost) {
  const DtwResult result = on_series(a, b, options, [](const auto&... all) { return dtw(all...); });
  const Index length = Index(result.path.size());
  if (!path || length > capacity)
    refuse("path", " needs room for " + std::to_string(length) + " pairs");
  for (const auto& pair : result.path) path = std::copy(pair.begin(), pair.end(), path);
  if (cost) *cost = result.cost;
  return length;
}

// Precision matrices.

inline void* autoregressive(Index frames, const double* phi, Index order) {
  require_that(frames > 0 && phi && order > 0, "frames and order must be positive, and phi given");
  return new Precision(Precision::autoregressive(frames, {phi, phi + order}));
}

void* banded(const auto& bands) {
  return new Precision(Precision::banded(view<const double>(bands, "bands")));
}

inline void* laplacian(Index frames, const Index* starts, const Index* neighbors,
                       const double* weights) {
  require_that(frames > 0 && starts && starts[frames] >= 0 &&
                   (starts[frames] == 0 || (neighbors && weights)),
               "the graph is not a valid CSR matrix");
  const size_t links = starts[frames];
  return new Precision(
      Precision::laplacian({starts, size_t(frames) + 1}, {neighbors, links}, {weights, links}));
}

inline void free_precision(void* precision) { delete static_cast<Precision*>(precision); }

void product(const void* handle, const auto& w, const auto& out) {
  require_that(handle, "precision is NULL");
  const Precision& precision = *static_cast<const Precision*>(handle);
  const Index frames = precision.size();
  check_shape(w, "w", frames, w.cols);
  check_shape(out, "out", frames, w.cols);
  const auto from = view<const double>(w, "w");
  const auto to = view<double>(out, "out");
  if (w.data != out.data) return precision.product(from, to);
  const Matrix copy(from);
  precision.product(copy.view(), to);
}

// Fits.

Data as_data(const auto& x) {
  if (holds<std::uint8_t>(x)) return view<const std::uint8_t>(x, "X");
  return with_reals(x, "X", []<class T>(View<T> values) { return Data(View<const T>(values)); });
}

Options as_options(const auto& given) {
  require_that(unsigned(given.method) <= unsigned(Method::published),
               "unknown method; begin with fit_options()");
  require_that(given.precision || given.weight == 0, "a weight needs a precision matrix");
  Options options{.rank = given.rank, .method = Method(given.method), .tol = given.tol};
  if (given.precision)
    options.penalty = {*reinterpret_cast<const Precision*>(given.precision), given.weight};
  return options;
}

// Checks an output, and returns the function that fills it.
std::function<void(const Matrix&)> writer(const auto& array, const char* name, Index rows,
                                          Index cols) {
  check_shape(array, name, rows, cols);
  return with_reals(array, name, []<class T>(View<T> to) -> std::function<void(const Matrix&)> {
    return [to](const Matrix& from) {
      for (Index i = 0; i < to.rows; ++i)
        for (Index j = 0; j < to.cols; ++j) to(i, j) = T(from(i, j));
    };
  });
}

void fit(const auto& x, const auto& options, Index max_iter, const auto& w, const auto& h,
         auto* result) {
  const Data data = as_data(x);
  const auto write_w = writer(w, "W", x.rows, options.rank);
  const auto write_h = writer(h, "H", options.rank, x.cols);
  const Factorization found =
      factorize(data, as_options(options), max_iter, interruptible(options.threads));
  write_w(found.coefficients);
  write_h(found.basis);
  if (result) *result = {Index(found.history.size()), found.converged};
}

class Fit {
 public:
  Fit(const auto& x, const auto& options)
      : execution_(interruptible(options.threads)),
        solver_(as_data(x), as_options(options), execution_),
        frames_(x.rows),
        rank_(options.rank),
        pixels_(x.cols) {}

  void start(std::uint64_t seed) { solver_.start(seed, execution_); }
  void start_from(const auto& w, const auto& h) {
    const auto copy = [](auto values) { return Matrix(values); };
    solver_.start_from(with_reals(w, "W", copy).view(), with_reals(h, "H", copy).view(),
                       execution_);
  }
  void update_coefficients() { solver_.update_coefficients(execution_); }
  void update_basis() { solver_.update_basis(execution_); }
  bool advance(Index iterations) { return solver_.advance(iterations, execution_); }
  double objective() const { return solver_.objective(); }
  void read_factors(const auto& w, const auto& h) const {
    const auto write_w = writer(w, "W", frames_, rank_), write_h = writer(h, "H", rank_, pixels_);
    write_w(solver_.coefficients());
    write_h(solver_.basis());
  }

 private:
  Execution execution_;
  Solver solver_;
  Index frames_, rank_, pixels_;
};

}  // namespace pynmf::cython
