// pynmf._core.dtw
#include "pynmf/dtw.hpp"

#include <cstring>

#include "common.hpp"

namespace pynmf::bindings {
namespace {

// Calls call(T()) for the precision of an array.
template <class Call>
auto in_precision_of(const py::array& array, Call call) {
  return array.itemsize() == sizeof(float) ? call(float()) : call(double());
}

// Calls call(execution). Handing over the GIL takes longer than a tiny job does.
template <class Call>
auto run(double operations, int threads, Call call) {
  if (operations < 4096) return call(Execution{1});
  const Execution execution = interruptible(threads);
  py::gil_scoped_release release;
  return call(execution);
}

template <class Call>
auto on_pair(const py::array& a, const py::array& b, int threads, Call call) {
  return in_precision_of(a, [&]<class T>(T) {
    const auto x = view<T>(a, "a"), y = view<T>(b, "b");
    return run(double(x.rows) * y.rows * x.cols, threads,
               [&](const Execution& execution) { return call(x, y, execution); });
  });
}

py::tuple to_python(const DtwResult& result) {
  py::array_t<Index> path({Index(result.path.size()), Index(2)});
  std::memcpy(path.mutable_data(), result.path.data(), path.nbytes());
  return py::make_tuple(path, result.cost, result.distance);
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
    if (stack.ndim() != 3) throw py::value_error(name + " must have three dimensions");
    if (stack.shape(0) == 0) return;
    if (stack.strides(0) % Index(sizeof(T)))
      throw py::value_error(name + " is not aligned in memory; pass a copy");
    views_.assign(stack.shape(0), view<T>(py::array(stack[py::int_(0)]), name));
    for (Index i = 0; i < stack.shape(0); ++i)
      views_[i].data += i * stack.strides(0) / Index(sizeof(T));
  }
  SeriesList<T> list() const { return views_; }

 private:
  std::vector<py::array> arrays_;
  std::vector<View<const T>> views_;
};

// Calls call(a, b, execution) on two collections, which are one span if they are one object.
template <class Call>
void on_lists(const py::object& a, const py::object& b, bool single, int threads, Call call) {
  const auto in_precision = [&]<class T>(T) {
    const SeriesViews<T> x(a, "A"), y(a.is(b) ? py::object(py::list()) : b, "B");
    const Execution execution = interruptible(threads);
    py::gil_scoped_release release;
    call(x.list(), (a.is(b) ? x : y).list(), execution);
  };
  single ? in_precision(float()) : in_precision(double());
}

void bind(py::module_& module) {
  py::enum_<DtwMetric>(module, "Metric")
      .value("squared", DtwMetric::squared)
      .value("absolute", DtwMetric::absolute)
      .value("euclidean", DtwMetric::euclidean)
      .value("cosine", DtwMetric::cosine);
  py::enum_<DtwSteps>(module, "Steps")
      .value("symmetric1", DtwSteps::symmetric1)
      .value("symmetric2", DtwSteps::symmetric2)
      .value("asymmetric", DtwSteps::asymmetric);
  const DtwOptions defaults;
  py::class_<DtwOptions>(module, "Options")
      .def(py::init<Index, double, DtwMetric, DtwSteps, double, bool, bool, Index>(),
           "radius"_a = defaults.radius, "max_slope"_a = defaults.max_slope,
           "metric"_a = defaults.metric, "steps"_a = defaults.steps, "penalty"_a = defaults.penalty,
           "open_begin"_a = defaults.open_begin, "open_end"_a = defaults.open_end,
           "path_memory"_a = defaults.path_memory);

  module.def("path",
             [](const py::array& a, const py::array& b, const DtwOptions& options, int threads) {
               return to_python(on_pair(a, b, threads, [&](auto x, auto y, const Execution& on) {
                 return dtw(x, y, options, on);
               }));
             });
  module.def("distance",
             [](const py::array& a, const py::array& b, const DtwOptions& options, int threads) {
               return on_pair(a, b, threads, [&](auto x, auto y, const Execution& on) {
                 return dtw_distance(x, y, options, on);
               });
             });
  module.def("from_costs", [](const py::array& costs, const DtwOptions& options, int threads) {
    return to_python(in_precision_of(costs, [&]<class T>(T) {
      const auto matrix = view<T>(costs, "costs");
      return run(double(matrix.rows) * matrix.cols, threads,
                 [&](const Execution& on) { return dtw_from_costs(matrix, options, on); });
    }));
  });
  module.def("matrix", [](const py::object& a, const py::object& b, bool single,
                          py::array distances, const DtwOptions& options, int threads) {
    const View<double> out = mutable_view<double>(distances, "distances");
    on_lists(a, b, single, threads,
             [&](auto x, auto y, const Execution& on) { dtw_matrix(x, y, out, options, on); });
  });
  module.def("nearest", [](const py::object& a, const py::object& b, bool single, py::array indices,
                           py::array distances, const DtwOptions& options, int threads) {
    const View<Index> which = mutable_view<Index>(indices, "indices");
    const View<double> out = mutable_view<double>(distances, "distances");
    on_lists(a, b, single, threads, [&](auto x, auto y, const Execution& on) {
      dtw_nearest(x, y, which, out, options, on);
    });
  });
}

const Submodule submodule("dtw", bind);

}  // namespace
}  // namespace pynmf::bindings
