// pynmf._core.alignment
#include "alignment/soft_warp.hpp"
#include "common.hpp"

namespace pynmf::bindings {
namespace {

void bind(py::module_& module) {
  module.def(
      "soft_warp",
      [](py::array cells, const py::array& row_penalties, const py::array& column_penalties) {
        const View<float> values = mutable_view<float>(cells, "cells");
        const auto by_row = view<float>(row_penalties, "row_penalties");
        const auto by_column = view<float>(column_penalties, "column_penalties");
        py::gil_scoped_release release;
        return soft_warp(values, by_row, by_column, interruptible(1));
      },
      "cells"_a.noconvert(), "row_penalties"_a, "column_penalties"_a);
}

const Submodule submodule("alignment", bind);

}  // namespace
}  // namespace pynmf::bindings
