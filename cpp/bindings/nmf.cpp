#include "pynmf/nmf.hpp"

#include "common.hpp"
#include "pynmf/linalg.hpp"
#include "pynmf/neighbors.hpp"
#include "pynmf/sparsity.hpp"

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
      .def(py::init([](const Precision& precision, double weight, Pair w, Pair h, double sparse) {
             return Penalty{
                 precision, weight, {w.first, w.second}, {h.first, h.second}, sparsity(sparse)};
           }),
           "precision"_a = Precision(), "weight"_a = 0, "coefficients"_a = Pair(),
           "basis"_a = Pair(), "sparsity"_a = 0);

  py::enum_<Method>(module, "Method")
      .value("cd", Method::cd)
      .value("mu", Method::mu)
      .value("published", Method::published);

  py::class_<Options>(module, "Options")
      .def(py::init<Index, Penalty, Method, double, Index, bool, double>(), "rank"_a,
           "penalty"_a = Penalty(), "method"_a = Method::cd, "tol"_a = Options().tol, "fixed"_a = 0,
           "keep_zeros"_a = false, "gap_prior"_a = 1)
      .def_readonly("rank", &Options::rank)
      .def_readonly("penalty", &Options::penalty)
      .def_readonly("method", &Options::method)
      .def_readonly("tol", &Options::tol)
      .def_readonly("keep_zeros", &Options::keep_zeros);
}

void bind_solvers(py::module_& module) {
  py::class_<IterativeSolver>(module, "IterativeSolver")
      .def(
          "advance",
          [](IterativeSolver& self, Index iterations, int threads) {
            return self.advance(iterations, interruptible(threads));
          },
          WithoutGil())
      .def("history", [](const IterativeSolver& self) { return to_numpy(self.history()); })
      .def("objective", &IterativeSolver::objective);

  py::class_<FactorSolver, IterativeSolver>(module, "FactorSolver")
      .def(
          "start",
          [](FactorSolver& self, std::uint64_t seed, int threads) {
            self.start(seed, interruptible(threads));
          },
          WithoutGil())
      .def("start_from",
           [](FactorSolver& self, const Doubles& coefficients, const Doubles& basis, int threads) {
             const auto w = view<double>(coefficients, "W"), h = view<double>(basis, "H");
             without_gil([&] { self.start_from(w, h, interruptible(threads)); });
           })
      .def("gap_prior", [](const FactorSolver& self) { return to_dict(self.gap_prior()); })
      .def("coefficients", [](const FactorSolver& self) { return to_numpy(self.coefficients()); })
      .def("basis", [](const FactorSolver& self) { return to_numpy(self.basis()); });

  py::class_<Solver, FactorSolver>(module, "Solver")
      .def("update_coefficients", block_step<&Solver::update_coefficients, Solver>, WithoutGil())
      .def("update_basis", block_step<&Solver::update_basis, Solver>, WithoutGil());
}

void bind_rows(py::module_& module) {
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
    return to_numpy(without_gil([&] { return gram_of_rows(data, interruptible(threads)); }));
  });
}

}  // namespace

void bind_nmf(py::module_ module) {
  bind_options(module);
  bind_sources(module);
  bind_solvers(module);
  bind_dataset(module);
  bind_rows(module);
}

}  // namespace pynmf::bindings
