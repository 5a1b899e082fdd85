// Reads one series with next to no fixed cost. pybind11's array classes take longer than a short
// pair does, so this uses what lies under them.
#pragma once

#include <cstring>

#include "common.hpp"

namespace pynmf::bindings {

// The item size of a plain array that the core can read as it is; otherwise 0.
inline int ready_size(py::handle object) {
  using Api = py::detail::npy_api;
  if (Py_TYPE(object.ptr()) != Api::get().PyArray_Type_) return 0;
  const auto* array = py::detail::array_proxy(object.ptr());
  const auto* dtype = py::detail::array_descriptor_proxy(array->descr);
  if (array->nd < 1 || array->nd > 2 || !(array->flags & Api::NPY_ARRAY_ALIGNED_) ||
      dtype->byteorder == '>')
    return 0;
  return dtype->type == 'd' ? 8 : dtype->type == 'f' ? 4 : 0;
}

template <class T>
View<const T> ready_view(py::handle object) {
  const auto* array = py::detail::array_proxy(object.ptr());
  const Index size = sizeof(T), last = array->nd - 1;
  return {reinterpret_cast<const T*>(array->data), array->dimensions[0],
          last ? array->dimensions[1] : 1, array->strides[0] / size,
          last ? array->strides[1] / size : 1};
}

template <class T>
py::object new_array(Index rows, Index cols) {
  const auto& api = py::detail::npy_api::get();
  Py_intptr_t shape[] = {rows, cols};
  PyObject* array = api.PyArray_NewFromDescr_(api.PyArray_Type_, py::dtype::of<T>().release().ptr(),
                                              2, shape, nullptr, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(array);
}

// Copies a list of `count` plain numbers, and returns whether it was one.
inline bool read_numbers(PyObject* list, Index count, double* to) {
  if (!PyList_CheckExact(list) || PyList_GET_SIZE(list) != count) return false;
  for (Index i = 0; i < count; ++i) {
    PyObject* item = PyList_GET_ITEM(list, i);
    int overflow = 0;
    if (!PyFloat_CheckExact(item) && !PyLong_CheckExact(item)) return false;
    to[i] = PyFloat_CheckExact(item) ? PyFloat_AS_DOUBLE(item)
                                     : double(PyLong_AsLongLongAndOverflow(item, &overflow));
    if (overflow) return false;
  }
  return true;
}

// A list of plain numbers, or of equally long lists of them. Null for any other list.
inline py::object read_list(PyObject* list) {
  const Index rows = PyList_GET_SIZE(list);
  const bool nested = rows && PyList_CheckExact(PyList_GET_ITEM(list, 0));
  const Index cols = nested ? PyList_GET_SIZE(PyList_GET_ITEM(list, 0)) : 1;
  const py::object series = new_array<double>(rows, cols);
  auto* values = reinterpret_cast<double*>(py::detail::array_proxy(series.ptr())->data);
  bool plain = nested || read_numbers(list, rows, values);
  for (Index i = 0; nested && plain && i < rows; ++i)
    plain = i < PyList_GET_SIZE(list) &&
            read_numbers(PyList_GET_ITEM(list, i), cols, values + i * cols);
  return plain ? series : py::object();
}

// Plain lists and arrays of whole numbers become doubles. Anything else stays as it is.
inline py::object as_ready(py::handle object) {
  py::object doubles;
  if (PyList_CheckExact(object.ptr()))
    doubles = read_list(object.ptr());
  else if (!ready_size(object) &&
           Py_TYPE(object.ptr()) == py::detail::npy_api::get().PyArray_Type_ &&
           std::strchr("biu", py::reinterpret_borrow<py::array>(object).dtype().kind()))
    doubles = py::array_t<double, py::array::forcecast>::ensure(object);
  return doubles ? doubles : py::reinterpret_borrow<py::object>(object);
}

// Whether a ready array is a single frame of several values.
inline bool is_one_row(py::handle object) {
  const auto* array = py::detail::array_proxy(object.ptr());
  return array->nd == 2 && array->dimensions[0] == 1 && array->dimensions[1] > 1;
}

inline bool is_ready_pair(py::handle a, py::handle b) {
  return ready_size(a) && ready_size(a) == ready_size(b);
}

}  // namespace pynmf::bindings
