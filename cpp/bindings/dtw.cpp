// pynmf._core.dtw
//
// Warping a short pair takes less time than a few lines of Python. So the options are read here,
// and a call on a pair enters Python only if its arguments need converting or refusing.
#include "pynmf/dtw.hpp"

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <string_view>

#include "dtw_series.hpp"
#include "dtw_shortcut.hpp"

namespace pynmf::bindings {
namespace {

[[noreturn]] void refuse(const char* name, const std::string& wanted, py::handle value) {
  PyErr_Clear();
  throw py::value_error(name + (" must be " + wanted) + "; got " + std::string(py::repr(value)));
}

Index read_count(const char* name, py::handle value, const char* wanted) {
  const Index count = PyBool_Check(value.ptr()) ? -1 : PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (count < 0) refuse(name, wanted, value);
  return count;
}

double read_number(const char* name, py::handle value, int least) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (!(number >= least)) refuse(name, "a number, at least " + std::to_string(least), value);
  return number;
}

// The place of a string among the choices.
int read_choice(const char* name, py::handle value,
                std::initializer_list<std::string_view> choices) {
  Index size;
  if (const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size))
    for (const auto& choice : choices)
      if (choice == std::string_view(text, size)) return int(&choice - choices.begin());
  std::string wanted;
  for (const auto& choice : choices)
    wanted += (wanted.empty() ? "one of '" : "', '") + std::string(choice);
  refuse(name, wanted + "'", value);
}

bool read_flag(py::handle value) {
  return value.ptr() != Py_False && bool(py::bool_(py::reinterpret_borrow<py::object>(value)));
}

constexpr Index most_threads = 1024;

// The options come as (radius, max_slope, metric, steps, penalty, open_begin, open_end).
struct Settings {
  Settings(const py::tuple& tuple, py::handle thread_count, py::handle path_memory = Py_None)
      : Settings(tuple.size() == 7 ? PySequence_Fast_ITEMS(tuple.ptr())
                                   : throw py::value_error("options must have 7 items"),
                 thread_count, path_memory) {}

  Settings(PyObject* const* items, py::handle thread_count, py::handle path_memory) {
    const auto item = [&](int i) { return py::handle(items[i]); };
    if (!item(0).is_none())
      options.radius =
          read_count("radius", item(0), "a whole number of frames, at least 0, or None");
    if (!item(1).is_none()) options.max_slope = read_number("max_slope", item(1), 1);
    options.metric =
        DtwMetric(read_choice("metric", item(2), {"squared", "absolute", "euclidean", "cosine"}));
    options.steps =
        DtwSteps(read_choice("steps", item(3), {"symmetric1", "symmetric2", "asymmetric"}));
    options.penalty = read_number("penalty", item(4), 0);
    options.open_begin = read_flag(item(5));
    options.open_end = read_flag(item(6));
    if (!path_memory.is_none())
      options.path_memory =
          read_count("path_memory", path_memory, "a whole number of bytes, at least 0");
    if (!thread_count.is_none())
      threads = int(std::min(read_count("threads", thread_count, "at least 0"), most_threads));
  }

  // Calls call(options, execution). A job of a few microseconds keeps the GIL, which is quicker.
  template <class Call>
  auto run(Index rows, Index cols, Index dims, Call call) const {
    const double band = 2.0 * double(options.radius) + double(std::abs(rows - cols)) + 16;
    const double width = options.radius < 0 ? double(cols) : std::min(double(cols), band);
    if (double(rows) * width * double(dims) < 32768) return call(options, Execution{1});
    return run(call);
  }

  template <class Call>
  auto run(Call call) const {
    const Execution execution = interruptible(threads);
    ReleaseGil release;
    return call(options, execution);
  }

  DtwOptions options;
  int threads = 0;
};

// Calls call(T()) for T float or double.
template <class Call>
auto in_precision(bool single, Call call) {
  return single ? call(float()) : call(double());
}

bool is_plain_count(py::handle threads) {
  if (!PyLong_CheckExact(threads.ptr())) return threads.is_none();
  const Index count = PyNumber_AsSsize_t(threads.ptr(), nullptr);
  return count >= 1 && count <= most_threads;
}

// Calls call(a, b, options, execution), for two ready arrays of one precision.
auto on_pair(py::handle a, py::handle b, const Settings& settings, auto call) {
  return in_precision(ready_size(a) == sizeof(float), [&]<class T>(T) {
    const auto x = ready_view<T>(a), y = ready_view<T>(b);
    return settings.run(x.rows, y.rows, x.cols,
                        [&](const auto&... rest) { return call(x, y, rest...); });
  });
}

// (path, cost, distance), as a tuple of this type.
py::object to_python(const DtwResult& result, PyTypeObject* type = &PyTuple_Type) {
  py::object items[] = {new_array<Index>(result.path.size(), 2), py::float_(result.cost),
                        py::float_(result.distance)};
  std::memcpy(py::detail::array_proxy(items[0].ptr())->data, result.path.data(),
              result.path.size() * sizeof result.path[0]);
  py::object tuple = Shortcut::owned(type->tp_alloc(type, 3));
  for (int i = 0; i < 3; ++i) PyTuple_SET_ITEM(tuple.ptr(), i, items[i].release().ptr());
  return tuple;
}

// The distance, or the path as a tuple of this type if there is one.
py::object warp(py::handle a, py::handle b, const Settings& settings, PyTypeObject* type) {
  if (!is_ready_pair(a, b)) throw py::type_error("a and b must be float arrays of one precision");
  if (type)
    return to_python(on_pair(a, b, settings, [](const auto&... all) { return dtw(all...); }), type);
  return py::float_(
      on_pair(a, b, settings, [](const auto&... all) { return dtw_distance(all...); }));
}

// For a function of (a, b, the options, path_memory if it has a result type, n_threads).
py::object shortcut(const py::function& function, const std::string& doc,
                    const std::optional<py::type>& result) {
  auto* type = result ? reinterpret_cast<PyTypeObject*>(result->inc_ref().ptr()) : nullptr;
  if (type && !PyType_IsSubtype(type, &PyTuple_Type))
    throw py::type_error("result must be a tuple type");
  const int count = type ? 11 : 10;
  return Shortcut::make(function, doc, count, [=](PyObject* const* values) {
    const py::object a = as_ready(values[0]), b = as_ready(values[1]);
    if (!is_ready_pair(a, b) || !is_plain_count(values[count - 1])) return py::object();
    if (is_one_row(a) && is_one_row(b)) return py::object();  // Python warns of that layout.
    return warp(a, b, {values + 2, values[count - 1], type ? values[9] : Py_None}, type);
  });
}

// A list of series, or an array of shape (series, time, dim), which the views keep alive.
template <class T>
class SeriesViews {
 public:
  SeriesViews(const py::object& source, const std::string& name) {
    if (!py::isinstance<py::array>(source)) {
      arrays_ = source.cast<std::vector<py::array>>();
      for (const py::array& array : arrays_) views_.push_back(view<T>(array, name));
      return;
    }
    const py::array& stack = arrays_.emplace_back(source);
    const Index count = stack.ndim() == 3 ? stack.shape(0) : -1, size = sizeof(T);
    if (count < 0) throw py::value_error(name + " must have three dimensions");
    if (count == 0) return;
    if (count > 1 && stack.strides(0) % size)
      throw py::value_error(name + " is not aligned in memory; pass a copy");
    views_.assign(count, view<T>(arrays_.emplace_back(source[py::int_(0)]), name));
    for (Index i = 0; i < count; ++i) views_[i].data += i * arrays_[0].strides(0) / size;
  }
  SeriesList<T> list() const { return views_; }

 private:
  std::vector<py::array> arrays_;
  std::vector<View<const T>> views_;
};

// Calls call(a, b, options, execution). The collections are one span if they are one object.
template <class Call>
void on_lists(const py::object& a, const py::object& b, bool single, const Settings& settings,
              Call call) {
  in_precision(single, [&]<class T>(T) {
    const bool same = a.is(b);
    const SeriesViews<T> x(a, "A"), y(same ? py::object(py::list()) : b, "B");
    settings.run([&](const auto&... rest) { call(x.list(), (same ? x : y).list(), rest...); });
  });
}

void bind(py::module_& module) {
  module.def("shortcut", shortcut);
  module.def("path", [](py::handle a, py::handle b, const py::tuple& options, py::handle threads,
                        py::handle memory) {
    return warp(a, b, {options, threads, memory}, &PyTuple_Type);
  });
  module.def("distance",
             [](py::handle a, py::handle b, const py::tuple& options, py::handle threads) {
               return warp(a, b, {options, threads}, nullptr);
             });
  module.def("from_costs", [](const py::array& costs, const py::tuple& options, py::handle threads,
                              py::handle memory) {
    const Settings settings(options, threads, memory);
    return to_python(in_precision(holds<float>(costs), [&]<class T>(T) {
      const auto matrix = view<T>(costs, "costs");
      return settings.run(matrix.rows, matrix.cols, 1,
                          [&](const auto&... rest) { return dtw_from_costs(matrix, rest...); });
    }));
  });
  module.def("matrix", [](const py::object& a, const py::object& b, bool single,
                          py::array distances, const py::tuple& options, py::handle threads) {
    const View<double> out = mutable_view<double>(distances, "distances");
    on_lists(a, b, single, Settings(options, threads),
             [&](auto x, auto y, const auto&... rest) { dtw_matrix(x, y, out, rest...); });
  });
  module.def("nearest", [](const py::object& a, const py::object& b, bool single, py::array indices,
                           py::array distances, const py::tuple& options, py::handle threads) {
    const View<Index> which = mutable_view<Index>(indices, "indices");
    const View<double> out = mutable_view<double>(distances, "distances");
    on_lists(a, b, single, Settings(options, threads),
             [&](auto x, auto y, const auto&... rest) { dtw_nearest(x, y, which, out, rest...); });
  });
}

const Submodule submodule("dtw", bind);

}  // namespace
}  // namespace pynmf::bindings
