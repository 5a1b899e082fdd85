// pynmf._core.alignment
#include "common.hpp"
#include "pynmf/soft_warp.hpp"
#include "pynmf/time_warped.hpp"

namespace pynmf::bindings {
namespace {

void bind_solver(py::module_& module) {
  using Guide = std::optional<Doubles>;
  const auto make = [](std::shared_ptr<Source> first, std::shared_ptr<Source> second, Index rank,
                       Pair<Penalty> penalties, double coupling, double step_penalty,
                       const Pair<Guide>& guides, Method method, double tol, int threads) {
    WarpOptions options{rank, std::move(penalties), coupling, step_penalty, {}, method, tol};
    for (int n : {0, 1})
      if (guides[n]) options.guides[n] = Matrix(view<double>(*guides[n], "a guide"));
    ReleaseGil release;
    return WarpSolver(Sources{first, second}, std::move(options), interruptible(threads));
  };
  py::class_<WarpSolver, IterativeSolver>(module, "WarpSolver")
      .def(py::init(make), "first"_a, "second"_a, "rank"_a, "penalties"_a, "coupling"_a,
           "step_penalty"_a, "guides"_a, "method"_a, "tol"_a, "threads"_a, py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>())
      .def("start",
           [](WarpSolver& self, const py::array& cells, std::uint64_t seed, int threads) {
             const auto steps = view<Index>(cells, "path");
             if (steps.cols != 2) throw py::value_error("path must have two columns");
             WarpPath path(steps.rows);
             for (Index s = 0; s < steps.rows; ++s) path[s] = {steps(s, 0), steps(s, 1)};
             without_gil([&] { self.start(std::move(path), seed, interruptible(threads)); });
           })
      .def("path", [](const WarpSolver& self) { return to_numpy(self.path()); })
      .def("coefficients",
           [](const WarpSolver& self) {
             return py::make_tuple(to_numpy(self.coefficients(0)), to_numpy(self.coefficients(1)));
           })
      .def("basis",
           [](const WarpSolver& self) {
             return py::make_tuple(to_numpy(self.basis(0)), to_numpy(self.basis(1)));
           })
      .def("scales",
           [](const WarpSolver& self) { return std::pair(self.scale(0), self.scale(1)); });
}

}  // namespace

void bind_alignment(py::module_ module) {
  bind_solver(module);
  module.def(
      "soft_warp",
      [](py::array cells, const py::array& row_penalties, const py::array& column_penalties,
         int threads) {
        const View<float> values = mutable_view<float>(cells, "cells");
        const auto by_row = view<float>(row_penalties, "row_penalties");
        const auto by_column = view<float>(column_penalties, "column_penalties");
        ReleaseGil release;
        return soft_warp(values, by_row, by_column, interruptible(threads));
      },
      "cells"_a.noconvert(), "row_penalties"_a, "column_penalties"_a, "threads"_a = 1);
}

}  // namespace pynmf::bindings
