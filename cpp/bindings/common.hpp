// What every binding needs. A binding checks, makes views, drops the GIL and makes one call.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <cstring>
#include <string>

#include "gil.hpp"
#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

namespace pynmf::bindings {

namespace py = pybind11;
using namespace pybind11::literals;
using WithoutGil = py::call_guard<ReleaseGil>;

// A static instance adds pynmf._core.<name>, filled by bind.
struct Submodule {
  Submodule(const char* name, void (*bind)(py::module_&));
};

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

}  // namespace pynmf::bindings
