// pynmf._core.streaming
#include "common.hpp"
#include "pynmf/online.hpp"

namespace pynmf::bindings {

void bind_streaming(py::module_ module) {
  module.def(
      "absorb",
      [](py::array sum, const Contiguous<double>& basis, const Doubles& gram,
         const Contiguous<double>& past, std::vector<double> keep, double offset, double anchor,
         int sweeps, int threads) {
        const OnlineStep step{
            view<double>(gram, "gram"), view<double>(past, "past"), keep, offset, anchor, sweeps};
        const auto total = mutable_view<double>(sum, "sum");
        const auto old = view<double>(basis, "basis");
        py::array updated = py::array_t<double>({old.rows, old.cols});
        const auto out = mutable_view<double>(updated, "out");
        Matrix products =
            without_gil([&] { return absorb(step, total, old, out, interruptible(threads)); });
        return py::make_tuple(updated, to_numpy(std::move(products)));
      },
      "sum"_a.noconvert(), "basis"_a, "gram"_a, "past"_a, "keep"_a, "offset"_a, "anchor"_a,
      "sweeps"_a, "threads"_a);
}

}  // namespace pynmf::bindings
