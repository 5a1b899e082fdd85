#include "pynmf/margin.hpp"

#include <optional>

#include "common.hpp"
#include "pynmf/linalg.hpp"
#include "pynmf/repair.hpp"
#include "pynmf/rows.hpp"

namespace pynmf::bindings {
namespace {

WholeImageSolver make_solver(const py::array& x, bool signed_basis, double spatial,
                             Index image_width, const std::optional<py::array>& loadings,
                             double smoothness, const std::optional<Precision>& graph,
                             double margin, double ridge, std::vector<Index> labels,
                             const std::optional<py::array>& projected, Index rank, double tol,
                             int threads) {
  const WholeImageModel model{
      .signed_basis = signed_basis,
      .spatial = spatial,
      .image_width = image_width,
      .loadings = loadings ? Matrix(view<double>(*loadings, "loadings")) : Matrix(),
      .smoothness = smoothness,
      .graph = graph.value_or(Precision()),
      .margin = margin,
      .ridge = ridge,
      .labels = std::move(labels),
      .projected = projected ? dense(*projected) : Data(),
      .rank = rank,
      .tol = tol};
  const Data samples = dense(x);
  return without_gil([&] { return WholeImageSolver(samples, model, interruptible(threads)); });
}

template <class T>
View<T> rows_in(py::array_t<T>& array) {
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

template <class T>
py::array_t<T> like(const Data& x) {
  return std::visit([](auto rows) { return py::array_t<T>({rows.rows, rows.cols}); }, x);
}

// In the precision of a, whatever the type of b.
template <class T>
py::array product(const py::array& a, const py::array& b, int threads) {
  const auto left = view<T>(a, "a");
  const Data right = dense(b);
  py::array_t<T> out({left.rows, std::visit([](auto x) { return x.cols; }, right)});
  const View<T> to = rows_in(out);
  without_gil([&] { pynmf::product(left, right, to, interruptible(threads)); });
  return out;
}

template <class T>
py::tuple split_classes(const Data& x, double scale, std::span<const Index> labels, int threads) {
  py::array_t<T> residuals = like<T>(x);
  const View<T> to = rows_in(residuals);
  auto found = without_gil(
      [&] { return margin::split_classes(x, scale, labels, to, interruptible(threads)); });
  return py::make_tuple(residuals, to_numpy(std::move(found.means)),
                        to_numpy(std::move(found.variances)));
}

// What the classifier needs besides its solver.
void bind_preparation(py::module_& module) {
  module.def(
      "unit_rows",
      [](const py::array& x, int threads) {
        const Data rows = dense(x);
        py::array_t<double> out = like<double>(rows);
        const View<double> to = rows_in(out);
        without_gil([&] { margin::unit_rows(rows, to, interruptible(threads)); });
        return out;
      },
      "x"_a, "threads"_a = 0);
  module.def(
      "split_classes",
      [](const py::array& x, double scale, const Contiguous<Index>& labels, bool single,
         int threads) {
        const auto split = single ? split_classes<float> : split_classes<double>;
        return split(dense(x), scale, span(labels), threads);
      },
      "x"_a, "scale"_a, "labels"_a, "single"_a, "threads"_a = 0);
  module.def(
      "product",
      [](const py::array& a, const py::array& b, int threads) {
        return (holds<float>(a) ? product<float> : product<double>)(a, b, threads);
      },
      "a"_a, "b"_a, "threads"_a = 0);
  module.def(
      "shifted_gram_inverse",
      [](const py::array& a, int threads) {
        const Data rows = dense(a);
        return to_numpy(
            without_gil([&] { return shifted_gram_inverse(rows, interruptible(threads)); }));
      },
      "a"_a, "threads"_a = 0);
}

}  // namespace

void bind_margin(py::module_ module) {
  bind_preparation(module);
  using Solver = WholeImageSolver;
  py::class_<Solver, FactorSolver>(module, "Solver")
      .def(py::init(&make_solver), "x"_a, py::kw_only(), "signed_basis"_a = false, "spatial"_a = 0,
           "image_width"_a = 0, "loadings"_a = py::none(), "smoothness"_a = 0,
           "graph"_a = py::none(), "margin"_a = 0, "ridge"_a = 1e-3, "labels"_a = py::tuple(),
           "projected"_a = py::none(), "rank"_a = 1, "tol"_a = 1e-3, "threads"_a = 0,
           py::keep_alive<1, 2>())
      .def("update_basis", block_step<&Solver::update_basis, Solver>, "threads"_a = 0, WithoutGil())
      .def("update_codes", block_step<&Solver::update_codes, Solver>, "threads"_a = 0, WithoutGil())
      .def("update_margin", block_step<&Solver::update_margin, Solver>, "threads"_a = 0,
           WithoutGil())
      .def("spread", &Solver::spread)
      .def(
          "penalty",
          [](const Solver& solver, const py::array& basis, const py::array& codes) {
            const auto h = view<double>(basis, "basis"), v = view<double>(codes, "codes");
            auto penalty = without_gil([&] { return solver.penalty(h, v, interruptible(0)); });
            return py::make_tuple(penalty.value, to_numpy(std::move(penalty.basis_gradient)),
                                  to_numpy(std::move(penalty.codes_gradient)));
          },
          "basis"_a, "codes"_a);

  module.def(
      "fit_margin",
      [](const py::array& features, const std::vector<Index>& labels, double ridge,
         int max_iterations, double tolerance, int threads) {
        const auto z = view<double>(features, "features");
        MarginFit fit = without_gil([&] {
          return fit_margin(z, labels, ridge, max_iterations, tolerance, interruptible(threads));
        });
        return py::make_tuple(to_numpy(std::move(fit.weights)), fit.objective, fit.converged);
      },
      "features"_a, "labels"_a, "ridge"_a, "max_iterations"_a = 2000, "tolerance"_a = 1e-6,
      "threads"_a = 0);

  module.def(
      "dispersion_product",
      [](const py::array& images, Index image_width) {
        const auto rows = view<double>(images, "images");
        return to_numpy(without_gil([&] { return dispersion_product(rows, image_width); }));
      },
      "images"_a, "image_width"_a);

  module.def(
      "nonnegative_codes",
      [](const py::array& gram, const py::array& targets, int threads) {
        const auto g = view<double>(gram, "gram"), b = view<double>(targets, "targets");
        return to_numpy(
            without_gil([&] { return nonnegative_codes(g, b, interruptible(threads)); }));
      },
      "gram"_a, "targets"_a, "threads"_a = 0);

  module.attr("APPEARANCE_RANK") = AppearanceModel::max_rank;
  module.def(
      "repair_occlusions",
      [](const py::array& images, const py::array& basis, const Contiguous<double>& precisions,
         const Contiguous<double>& noise, Index image_width, Index radius, double least_doubt,
         int threads) {
        const AppearanceModel model{view<double>(basis, "basis"),
                                    span(precisions),
                                    span(noise),
                                    image_width,
                                    radius,
                                    least_doubt};
        const Data rows = dense(images);
        py::array_t<double> out = like<double>(rows);
        const View<double> to = rows_in(out);
        const auto doubts =
            without_gil([&] { return repair_occlusions(rows, model, to, interruptible(threads)); });
        return py::make_tuple(out, to_numpy(doubts));
      },
      "images"_a, "basis"_a, "precisions"_a, "noise"_a, "image_width"_a, "radius"_a = 1,
      "least_doubt"_a = 0.01, "threads"_a = 0);
}

}  // namespace pynmf::bindings
