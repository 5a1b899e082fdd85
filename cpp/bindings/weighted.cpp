#include "pynmf/weighted.hpp"

#include "data/gaps.hpp"
#include "nmf_common.hpp"

namespace pynmf::bindings {
namespace {

// Observations, with the arrays that they point into.
struct Held {
  weighted::Observations observations;
  std::vector<py::object> arrays;

  // From (shape, by_rows, starts, indices, values).
  SparseData hold_sparse(py::handle given) {
    const auto [shape, by_rows, starts, indices, values] =
        given.cast<std::tuple<std::pair<Index, Index>, bool, Contiguous<std::int64_t>,
                              Contiguous<std::int32_t>, py::array>>();
    arrays.insert(arrays.end(), {starts, indices});
    const auto with = [&](const auto& typed) {
      arrays.push_back(typed);
      return SparseData{shape.first,  shape.second,  by_rows,
                        span(starts), span(indices), span(typed)};
    };
    return holds<float>(values) ? with(Contiguous<float>(values))
                                : with(Contiguous<double>(values));
  }

  weighted::Entries hold(py::handle given) {
    if (py::isinstance<py::tuple>(given)) return hold_sparse(given);
    const auto array = given.cast<py::array>();
    arrays.push_back(array);
    return dense(array);
  }
};

// Makes the binding of call(self, W, H, execution).
template <class Self, class Call>
auto on_factors(Call call) {
  return [call](Self& self, const Doubles& coefficients, const Doubles& basis, int threads) {
    const auto w = view<double>(coefficients, "W"), h = view<double>(basis, "H");
    return without_gil([&] { return std::invoke(call, self, w, h, interruptible(threads)); });
  };
}

void bind_observations(py::module_& module) {
  py::class_<Held>(module, "Observations")
      .def(py::init([](py::handle values, const py::list& weights, double beta, Index budget,
                       const py::list& masks) {
             Held held;
             held.observations = {held.hold(values), {}, beta, budget};
             for (const py::handle factor : weights)
               held.observations.weights.push_back(held.hold(factor));
             for (const py::handle mask : masks)
               held.observations.masks.push_back(held.hold_sparse(mask));
             return held;
           }),
           "values"_a, "weights"_a, "beta"_a, "budget"_a = unlimited, "masks"_a = py::list())
      .def("encode",
           [](const Held& self, const Doubles& basis, const Penalty& penalty, int threads) {
             const auto h = view<double>(basis, "H");
             return to_numpy(without_gil([&] {
               return weighted::encode(self.observations, h, penalty, interruptible(threads));
             }));
           })
      .def("error", on_factors<Held>([](const Held& self, const auto&... rest) {
             return weighted::reconstruction_error(self.observations, rest...);
           }))
      .def("basis_gradient", [](Held& self, const Doubles& w, const Doubles& h, int threads) {
        auto parts = on_factors<Held>([](const Held& held, const auto&... rest) {
          return weighted::basis_gradient(held.observations, rest...);
        })(self, w, h, threads);
        return py::make_tuple(to_numpy(std::move(parts.numerator)),
                              to_numpy(std::move(parts.denominator)));
      });
}

void bind_solver(py::module_& module) {
  using weighted::Solver;
  py::class_<Solver>(module, "Solver")
      .def(py::init([](const Held& held, const Options& options, int threads) {
             return without_gil(
                 [&] { return Solver(held.observations, options, interruptible(threads)); });
           }),
           py::keep_alive<1, 2>())
      .def("start_from", on_factors<Solver>(&Solver::start_from))
      .def("start_near", on_factors<Solver>(&Solver::start_near))
      .def(
          "advance",
          [](Solver& self, Index count, int threads) {
            return self.advance(count, interruptible(threads));
          },
          WithoutGil())
      .def("objective", &Solver::objective)
      .def("history", [](const Solver& self) { return to_numpy(self.history()); })
      .def("basis", [](const Solver& self) { return to_numpy(self.basis()); })
      .def("coefficients", [](const Solver& self) { return to_numpy(self.coefficients()); });
}

// A copy of X, in its own order, with WH in its gaps.
py::array filled(const py::array& x, const py::array& kept, const Doubles& coefficients,
                 const Doubles& basis, double ceiling, int threads) {
  const auto flags = view<std::uint8_t>(kept, "the mask");
  const auto w = view<double>(coefficients, "W"), h = view<double>(basis, "H");
  return std::visit(
      [&]<class T>(View<const T> values) {
        py::array copy =
            std::abs(values.row_stride) < std::abs(values.col_stride)
                ? py::array(py::array_t<T, py::array::f_style>({values.rows, values.cols}))
                : py::array(py::array_t<T>({values.rows, values.cols}));
        const auto out = mutable_view<T>(copy, "the result");
        without_gil([&] {
          weighted::fill_gaps(values, flags, w, h, ceiling, out, interruptible(threads));
        });
        return copy;
      },
      dense(x));
}

const Submodule registered("weighted", [](py::module_& module) {
  bind_observations(module);
  bind_solver(module);
  module.def("filled", filled);
});

}  // namespace
}  // namespace pynmf::bindings
