// pynmf._core: its submodules, and the calls that concern the whole process.
#include <atomic>
#include <memory>

#include "common.hpp"

namespace pynmf::bindings {
namespace {

// Python delivers signals to the main thread alone. It stops its workers through this.
struct Stop {
  std::atomic<bool> requested = false;
};
thread_local std::shared_ptr<Stop> bound_stop;

}  // namespace

Execution interruptible(int threads) {
  return {threads, [raised = signal_check()]() mutable {
            if (bound_stop && bound_stop->requested) return true;
            if (!raised()) return false;
            py::gil_scoped_acquire gil;
            throw py::error_already_set();
          }};
}

PYBIND11_MODULE(_core, module) {
  py::register_exception<Cancelled>(module, "Cancelled");
  py::class_<Stop, std::shared_ptr<Stop>>(module, "Stop")
      .def(py::init<>())
      .def("bind_thread", [](std::shared_ptr<Stop> stop) { bound_stop = stop; })
      .def("set", [](Stop& stop) { stop.requested = true; });

  module.def("default_threads", &default_threads);
  module.def("default_budget", &default_budget);
  module.def("use_isa", &use_isa, "name"_a);
  module.def("build_info", [] {
    const BuildInfo info = build_info();
    return py::dict("version"_a = info.version, "compiler"_a = info.compiler,
                    "openmp"_a = info.openmp, "threads"_a = default_threads(), "isa"_a = info.isa,
                    "available_isas"_a = info.available_isas);
  });

  bind_nmf(module.def_submodule("nmf"));
  bind_alignment(module.def_submodule("alignment"));
  bind_dtw(module.def_submodule("dtw"));
  bind_margin(module.def_submodule("margin"));
  bind_streaming(module.def_submodule("streaming"));
  bind_vision(module.def_submodule("vision"));
}

}  // namespace pynmf::bindings
