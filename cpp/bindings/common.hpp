// What every binding needs. A binding checks, makes views, drops the GIL and makes one call.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <cstring>
#include <string>

#include "gil.hpp"
#include "pynmf/penalty.hpp"
#include "pynmf/source.hpp"

namespace pynmf::bindings {

namespace py = pybind11;
using namespace pybind11::literals;
using WithoutGil = py::call_guard<ReleaseGil>;

// The submodules of pynmf._core.
void bind_nmf(py::module_ module);
void bind_alignment(py::module_ module);
void bind_dtw(py::module_ module);
void bind_margin(py::module_ module);
void bind_streaming(py::module_ module);
void bind_vision(py::module_ module);

// Stops at Ctrl-C, and when the Stop that this thread is bound to is set.
Execution interruptible(int threads);

template <class T>
bool holds(const py::array& array) {
  return py::isinstance<py::array_t<T>>(array);
}

// A 2-D array as it lies in memory; a 1-D array is one column.
template <class T>
View<const T> view(const py::array& array, const std::string& name) {
  if (!holds<T>(array))
    throw py::type_error(name + " must have dtype " + std::string(py::str(py::dtype::of<T>())));
  if (array.ndim() != 1 && array.ndim() != 2)
    throw py::value_error(name + " must have one or two dimensions");
  const bool flat = array.ndim() == 1;
  const Index size = sizeof(T), down = array.strides(0), across = flat ? size : array.strides(1);
  if (down % size || across % size || reinterpret_cast<std::uintptr_t>(array.data()) % size)
    throw py::value_error(name + " is not aligned in memory; pass a copy");
  return {static_cast<const T*>(array.data()), array.shape(0), flat ? 1 : array.shape(1),
          down / size, across / size};
}

template <class T>
View<T> mutable_view(py::array& array, const std::string& name) {
  const View<const T> v = view<T>(array, name);
  return {static_cast<T*>(array.mutable_data()), v.rows, v.cols, v.row_stride, v.col_stride};
}

// Hands the matrix to NumPy without a copy.
inline py::array_t<double> to_numpy(Matrix matrix) {
  auto* owned = new Matrix(std::move(matrix));
  py::capsule owner(owned, [](void* pointer) { delete static_cast<Matrix*>(pointer); });
  return py::array_t<double>({owned->rows(), owned->cols()}, owned->data(), owner);
}

inline py::array_t<Index> to_numpy(const std::vector<std::array<Index, 2>>& path) {
  py::array_t<Index> cells({Index(path.size()), Index(2)});
  std::memcpy(cells.mutable_data(), path.data(), cells.nbytes());
  return cells;
}

// Arrays that are converted, if they have to be, on the way in.
constexpr int converted = py::array::forcecast | 0x100;  // NPY_ARRAY_ALIGNED
using Doubles = py::array_t<double, converted>;
template <class T>
using Contiguous = py::array_t<T, py::array::c_style | converted>;

template <class T>
std::span<const T> span(const Contiguous<T>& array) {
  return {array.data(), size_t(array.size())};
}

inline Data dense(const py::array& array) {
  if (holds<std::uint8_t>(array)) return view<std::uint8_t>(array, "X");
  if (holds<float>(array)) return view<float>(array, "X");
  return view<double>(array, "X");
}

inline py::array_t<double> to_numpy(const std::vector<double>& values) {
  return py::array_t<double>(Index(values.size()), values.data());
}

template <class Call>
auto without_gil(const Call& call) {
  ReleaseGil released;
  return call();
}

// None, or a dictionary of plain values that a model can save.
inline py::object to_dict(const GapPrior& prior) {
  if (prior.profile.empty()) return py::none();
  return py::dict("weight"_a = prior.weight, "profile"_a = to_numpy(prior.profile),
                  "ridge"_a = prior.ridge, "centers"_a = to_numpy(prior.centers));
}

template <auto Update, class Solver>
void block_step(Solver& solver, int threads) {
  (solver.*Update)(interruptible(threads));
}

// A reference to a Python object, which the core may copy and drop without the GIL.
inline std::shared_ptr<py::object> share(py::object object) {
  return {new py::object(std::move(object)), [](py::object* held) {
            py::gil_scoped_acquire gil;
            delete held;
          }};
}

// Parts of pynmf._core.nmf.
void bind_sources(py::module_& module);
void bind_dataset(py::module_& module);

}  // namespace pynmf::bindings
