#include "data/products.hpp"
#include "linalg/dense.hpp"
#include "models/squared/encode.hpp"
#include "nmf_common.hpp"
#include "pynmf/neighbors.hpp"
#include "runtime/check.hpp"

namespace pynmf::bindings {
namespace {

void bind_options(py::module_& module) {
  py::class_<Precision>(module, "Precision")
      .def(py::init<>())
      .def_static(
          "autoregressive",
          [](Index frames, const std::vector<double>& phi, const std::vector<Index>& lengths,
             const Contiguous<double>& times) {
            return Precision::autoregressive(frames, phi, lengths, span(times));
          },
          "frames"_a, "phi"_a, "lengths"_a = py::tuple(), "times"_a = py::tuple())
      .def_static(
          "banded",
          [](const Doubles& bands) { return Precision::banded(view<double>(bands, "bands")); })
      .def_static("laplacian",
                  [](const Contiguous<Index>& starts, const Contiguous<Index>& neighbors,
                     const Contiguous<double>& weights) {
                    return Precision::laplacian(span(starts), span(neighbors), span(weights));
                  })
      .def("multiply", [](const Precision& self, const Contiguous<double>& w) {
        if (w.size() != self.size()) throw py::value_error("w must have one entry a frame");
        Matrix parts(2, self.size());
        self.multiply(w.data(), parts.row(0), parts.row(1));
        return to_numpy(std::move(parts));
      });

  using Pair = std::pair<double, double>;
  py::class_<Penalty>(module, "Penalty")
      .def(py::init([](const Precision& precision, double weight, Pair w, Pair h) {
             return Penalty{precision, weight, {w.first, w.second}, {h.first, h.second}};
           }),
           "precision"_a = Precision(), "weight"_a = 0, "coefficients"_a = Pair(),
           "basis"_a = Pair());

  py::enum_<Method>(module, "Method")
      .value("cd", Method::cd)
      .value("mu", Method::mu)
      .value("published", Method::published);

  py::class_<Options>(module, "Options")
      .def(py::init<Index, Penalty, Method, double, Index>(), "rank"_a, "penalty"_a = Penalty(),
           "method"_a = Method::cd, "tol"_a = Options().tol, "fixed"_a = 0)
      .def_readonly("rank", &Options::rank)
      .def_readonly("penalty", &Options::penalty)
      .def_readonly("method", &Options::method)
      .def_readonly("tol", &Options::tol)
      .def_readonly("fixed", &Options::fixed);
  module.def("prefers_transpose", &prefers_transpose);
}

void bind_solver(py::module_& module) {
  py::class_<Solver>(module, "Solver")
      .def(py::init<std::shared_ptr<Source>, Options>(), py::keep_alive<1, 2>())
      .def(
          "start",
          [](Solver& self, std::uint64_t seed, int threads) {
            self.start(seed, interruptible(threads));
          },
          WithoutGil())
      .def("start_from",
           [](Solver& self, const Doubles& coefficients, const Doubles& basis, int threads) {
             const auto w = view<double>(coefficients, "W"), h = view<double>(basis, "H");
             without_gil([&] { self.start_from(w, h, interruptible(threads)); });
           })
      .def(
          "advance",
          [](Solver& self, Index iterations, int threads) {
            return self.advance(iterations, interruptible(threads));
          },
          WithoutGil())
      .def(
          "update_coefficients",
          [](Solver& self, int threads) { self.update_coefficients(interruptible(threads)); },
          WithoutGil())
      .def(
          "update_basis",
          [](Solver& self, int threads) { self.update_basis(interruptible(threads)); },
          WithoutGil())
      .def("coefficients", [](const Solver& self) { return to_numpy(self.coefficients()); })
      .def("basis", [](const Solver& self) { return to_numpy(self.basis()); })
      .def("history", [](const Solver& self) { return to_numpy(self.history()); })
      .def("objective", &Solver::objective);
}

// Finishes a fit from the default start, in one spell without the GIL: threads that each take it
// back between the steps of small fits queue for it. Returns whether it converged, and |X - WH|.
template <class T>
std::pair<bool, double> fit_at_once(Solver& solver, const Data& data, double scale,
                                    const Penalty& penalty, Index iterations, View<T> w, View<T> h,
                                    int threads) {
  const ReleaseGil released;
  const Execution execution = interruptible(threads);
  solver.start(0, execution);
  const bool converged = solver.advance(iterations, execution);
  const Matrix basis = solver.basis();
  require_that(basis.rows() == h.rows && basis.cols() == h.cols, "H has the wrong shape");
  for (Index k = 0; k < h.rows; ++k)
    for (Index j = 0; j < h.cols; ++j) h(k, j) = T(basis(k, j));
  encode<T>(data, scale, h, penalty, w, execution);
  return {converged, residual_norm<T>(data, scale, w, h, execution)};
}

// Calls `call` on a view of floats or doubles, without the GIL.
template <class Call>
auto with_basis(const py::object& basis, const Call& call) {
  const auto run = [&](auto h) { return without_gil([&] { return call(h); }); };
  if (py::isinstance<py::array_t<float>>(basis))
    return run(view<float>(py::array_t<float, converted>(basis), "the basis"));
  return run(view<double>(Doubles(basis), "the basis"));
}

void bind_encoding(py::module_& module) {
  py::class_<Directions>(module, "Directions")
      .def(py::init([](const py::object& basis, int threads, bool copy) {
             return with_basis(basis,
                               [&](auto h) { return Directions(h, interruptible(threads), copy); });
           }),
           "basis"_a, "threads"_a, "copy"_a = true)
      .def_property_readonly("unit",
                             [](py::object self) {
                               const Matrix& unit = self.cast<const Directions&>().unit;
                               return py::array_t<double>({unit.rows(), unit.cols()}, unit.data(),
                                                          self);
                             })
      .def("solve", [](const Directions& self, py::array cross, double scale,
                       const Penalty& penalty, bool invariant, py::array out, int threads) {
        const auto targets = mutable_view<double>(cross, "cross");
        const auto solve = [&](auto w) {
          without_gil([&] {
            solve_coefficients(targets, scale, self, penalty, invariant, w, interruptible(threads));
          });
        };
        holds<float>(out) ? solve(mutable_view<float>(out, "out"))
                          : solve(mutable_view<double>(out, "out"));
      });

  module.def("fit_at_once",
             [](Solver& solver, const py::array& x, double scale, const Penalty& penalty,
                Index iterations, py::array w, py::array h, int threads) {
               const auto fit = [&]<class T>(T) {
                 return fit_at_once(solver, dense(x), scale, penalty, iterations,
                                    mutable_view<T>(w, "W"), mutable_view<T>(h, "H"), threads);
               };
               return holds<float>(w) ? fit(0.0f) : fit(0.0);
             });
  module.def("project", [](const py::array& x, double scale, const py::object& basis, int threads) {
    const Data data = dense(x);
    return to_numpy(
        with_basis(basis, [&](auto h) { return project(data, scale, h, interruptible(threads)); }));
  });
  module.def("residual_norm", [](const py::array& x, double scale, const py::array& w,
                                 const py::array& h, int threads) {
    const Data data = dense(x);
    const auto norm = [&](auto left, auto right) {
      return without_gil(
          [&] { return residual_norm(data, scale, left, right, interruptible(threads)); });
    };
    return holds<float>(w) ? norm(view<float>(w, "W"), view<float>(h, "H"))
                           : norm(view<double>(w, "W"), view<double>(h, "H"));
  });
  module.def("nearest_rows", [](const py::array& x, double scale, Index count, int threads) {
    const Data data = dense(x);
    const NearestRows found =
        without_gil([&] { return nearest_rows(data, scale, count, interruptible(threads)); });
    const std::vector<Index> shape{x.shape(0), count};
    return py::make_tuple(py::array_t<Index>(shape, found.indices.data()),
                          py::array_t<double>(shape, found.squared_distances.data()),
                          to_numpy(found.squared_norms));
  });
  module.def("gram_of_rows", [](const py::array& x, int threads) {
    const Data data = dense(x);
    return to_numpy(without_gil([&] {
      return std::visit([&](auto rows) { return gram_of_rows(rows, interruptible(threads)); },
                        data);
    }));
  });
}

const Submodule registered("nmf", [](py::module_& module) {
  bind_options(module);
  bind_sources(module);
  bind_solver(module);
  bind_encoding(module);
});

}  // namespace
}  // namespace pynmf::bindings
