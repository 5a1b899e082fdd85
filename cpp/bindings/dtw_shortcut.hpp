// A built-in function that stands in front of a Python one, and answers its plain calls itself.
//
// Entering a Python function with ten parameters takes longer than warping a short pair.
#pragma once

#include <algorithm>
#include <functional>

#include "common.hpp"

namespace pynmf::bindings {

class Shortcut {
 public:
  // Gets a value for each parameter. Returns null to leave the call to the Python function.
  using Attempt = std::function<py::object(PyObject* const*)>;

  // The Python function must be f(a, b, radius=None, *, ...), with `count` parameters in all.
  // `doc` begins with its signature, as a built-in's does.
  static py::object make(const py::function& function, const std::string& doc, int count,
                         Attempt attempt) {
    // A built-in is pickled by name only if it is bound to a module. So a module holds the state.
    static PyModuleDef holder = [] {
      PyModuleDef definition{};
      definition.m_base = PyModuleDef_HEAD_INIT;
      definition.m_name = "shortcut";
      definition.m_size = sizeof(Shortcut);
      return definition;
    }();
    const py::object module = owned(PyModule_Create(&holder));
    auto* self = new (PyModule_GetState(module.ptr())) Shortcut(function, doc, count, attempt);
    return owned(
        PyCFunction_NewEx(&self->method_, module.ptr(), function.attr("__module__").ptr()));
  }

  static py::object owned(PyObject* fresh) {
    if (!fresh) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(fresh);
  }

 private:
  static constexpr int positional = 3, most = 12;

  Shortcut(const py::function& function, const std::string& doc, int count, Attempt attempt)
      : function_(function),
        name_(py::str(function.attr("__name__"))),
        doc_(doc),
        attempt_(attempt) {
    const py::tuple names = function.attr("__code__").attr("co_varnames");
    const py::dict defaults = function.attr("__kwdefaults__");
    if (Index(defaults.size()) + positional != count) throw py::type_error("wrong signature");
    for (int i = 0; i < count; ++i) {  // They are held for good.
      names_[i] = py::object(names[i]).release().ptr();
      defaults_[i] = i < positional ? Py_None : py::object(defaults[names[i]]).release().ptr();
    }
    method_ = {name_.c_str(), PyCFunction((void (*)())call), METH_FASTCALL | METH_KEYWORDS,
               doc_.c_str()};
  }

  // Puts the arguments in their places. Whatever is amiss is left for Python to word.
  bool place(PyObject* const* given, Index count, PyObject* keywords, PyObject** values) const {
    if (count > positional) return false;
    for (Index i = 0; i < count; ++i) values[i] = given[i];
    for (Index k = 0; keywords && k < PyTuple_GET_SIZE(keywords); ++k) {
      const auto name =
          std::find(names_.begin() + count, names_.end(), PyTuple_GET_ITEM(keywords, k));
      if (name == names_.end()) return false;
      values[name - names_.begin()] = given[count + k];
    }
    return true;
  }

  static PyObject* call(PyObject* module, PyObject* const* given, Index count, PyObject* keywords) {
    const Shortcut& self = *static_cast<Shortcut*>(PyModule_GetState(module));
    try {
      if (auto values = self.defaults_; self.place(given, count, keywords, values.data()))
        if (py::object result = self.attempt_(values.data())) return result.release().ptr();
    } catch (const std::exception&) {
      // A pybind11 function turns the exception into Python's.
      const py::cpp_function raise(
          [error = std::current_exception()] { std::rethrow_exception(error); });
      return PyObject_CallNoArgs(raise.ptr());
    }
    return PyObject_Vectorcall(self.function_.ptr(), given, count, keywords);
  }

  py::function function_;
  std::string name_, doc_;
  Attempt attempt_;
  std::array<PyObject*, most> names_ = {}, defaults_ = {};
  PyMethodDef method_;
};

}  // namespace pynmf::bindings
