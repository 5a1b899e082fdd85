// pynmf._core.dtw
#include "pynmf/dtw.hpp"

#include <cstring>
#include <optional>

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
}

const Submodule submodule("dtw", bind);

}  // namespace
}  // namespace pynmf::bindings
