// pynmf._core.streaming
#include "data/products.hpp"
#include "nmf_common.hpp"
#include "pynmf/online.hpp"

namespace pynmf::bindings {
namespace {

void bind(py::module_& module) {
  module.def(
      "left_product", [](const Doubles& left, const py::array& x, double scale, int threads) {
        const auto factor = view<double>(left, "the coefficients");
        const Data data = dense(x);
        return to_numpy(
            without_gil([&] { return left_product(factor, data, scale, interruptible(threads)); }));
      });
  module.def("squared_norm", [](const py::array& x, double scale, int threads) {
    const Data data = dense(x);
    return without_gil([&] { return squared_norm(data, scale, interruptible(threads)); });
  });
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

const Submodule submodule("streaming", bind);

}  // namespace
}  // namespace pynmf::bindings
