// Dataset, and the calls of the core that take one.
#include "common.hpp"
#include "pynmf/linalg.hpp"
#include "pynmf/weighted.hpp"

namespace pynmf::bindings {
namespace {

using Known = std::pair<double, Index>;  // A Survey.

// With the threads that its calls use, and the Python objects that it points into.
struct Held : Dataset {
  Held(const Dataset& data, int threads, py::object values, py::list arrays = py::list())
      : Dataset(data), threads(threads), values(std::move(values)), arrays(std::move(arrays)) {}

  template <class Call>
  auto run(const Call& call) const {
    return without_gil([&] { return call(interruptible(threads)); });
  }

  int threads;
  py::object values;
  py::list arrays;

 protected:
  Held(py::object storage, std::pair<Index, Index> shape, bool single, Known known, int threads)
      : Dataset(shape.first, shape.second, single, {known.first, known.second}),
        threads(threads),
        values(std::move(storage)) {}
};

// X that a Python object reads from a file or a cluster.
struct Remote final : Held {
  template <class... Arguments>
  explicit Remote(Arguments... arguments) : Held(arguments...) {}

  std::shared_ptr<Source> source(bool transpose, const Execution&) const override {
    py::gil_scoped_acquire gil;
    const auto made = share(values.attr("source")(transpose, layout().scale, layout().density));
    return {made, made->cast<Source*>()};
  }
  Matrix project(Reals basis, const Execution&) const override {
    const Matrix h = std::visit([](auto given) { return Matrix(given); }, basis);
    py::gil_scoped_acquire gil;
    return Matrix(view<double>(Doubles(values.attr("project")(to_numpy(h))), "the projection"));
  }
  double residual_norm(View<const double> w, View<const double> h,
                       const Execution&) const override {
    py::gil_scoped_acquire gil;
    return values.attr("residual_norm")(to_numpy(Matrix(w)), to_numpy(Matrix(h))).cast<double>();
  }
};

// A vector as it is if it holds Narrow, and otherwise as Wide.
template <class Narrow, class Wide>
std::variant<std::span<const Narrow>, std::span<const Wide>> either(py::array given,
                                                                    py::list held) {
  const auto keep = [&](const auto& typed) { return held.append(typed), span(typed); };
  if (holds<Narrow>(given)) return keep(Contiguous<Narrow>(given));
  return keep(Contiguous<Wide>(given));
}

// Of a SciPy CSR or CSC matrix.
SparseData sparse(py::handle matrix, py::list held) {
  const auto [rows, cols] = matrix.attr("shape").cast<std::pair<Index, Index>>();
  return {rows,
          cols,
          matrix.attr("format").cast<std::string>() == "csr",
          either<std::int32_t, std::int64_t>(matrix.attr("indptr"), held),
          either<std::int32_t, std::int64_t>(matrix.attr("indices"), held),
          either<float, double>(matrix.attr("data"), held)};
}

Entries entries(py::handle matrix, py::list held) {
  if (!py::isinstance<py::array>(matrix)) return sparse(matrix, held);
  held.append(matrix);
  return dense(matrix.cast<py::array>());
}

Held checked(py::object values, int threads, Index budget, double beta, const py::list& weights,
             const py::list& masks) {
  py::list held;
  Observations given{entries(values, held), {}, beta, budget};
  for (const py::handle factor : weights) given.weights.push_back(entries(factor, held));
  for (const py::handle mask : masks) given.masks.push_back(sparse(mask, held));
  const auto check = [&] { return Dataset(given, interruptible(threads)); };
  const bool quick = py::cast<Index>(values.attr("size")) < 50'000 && !given.weighted();
  return {quick ? check() : without_gil(check), threads, values, held};
}

// What the dataset was made from, but with any gaps filled.
py::object values_of(py::object self) {
  const Held& data = self.cast<const Held&>();
  const auto* x = std::get_if<Data>(&data.observations().values);
  if (!x || !data.observations().weighted()) return data.values;
  return std::visit(
      [&]<class T>(View<const T> v) -> py::object {
        const Index size = sizeof(T);
        return py::array_t<T>({v.rows, v.cols}, {v.row_stride * size, v.col_stride * size}, v.data,
                              self);
      },
      *x);
}

// call(H, execution). H is not copied to widen it.
template <class Call>
py::array on_basis(const Held& data, py::array basis, const Call& call) {
  if (!holds<float>(basis)) basis = Doubles(basis);
  const Reals h = holds<float>(basis) ? Reals(view<float>(basis, "H")) : view<double>(basis, "H");
  return to_numpy(data.run([&](const Execution& execution) { return call(h, execution); }));
}

// Makes the binding of call(data, W, H, execution).
template <class Call>
auto on_factors(Call call) {
  return [call](const Held& data, const Doubles& coefficients, const Doubles& basis) {
    const auto w = view<double>(coefficients, "W"), h = view<double>(basis, "H");
    return data.run([&](const Execution& execution) { return call(data, w, h, execution); });
  };
}

// In one spell without the GIL: threads that take it back between the steps of small fits queue.
py::tuple factorize_at_once(const Held& data, const Options& options, Index iterations) {
  auto [fit, error] = data.run([&](const Execution& execution) {
    Factorization fit = factorize(data, options, iterations, execution);
    for (double& w :
         std::span(fit.coefficients.data(), data.single() ? fit.coefficients.size() : 0))
      w = float(w);  // The error is that of what Python returns.
    const double error =
        reconstruction_error(data, fit.coefficients.view(), fit.basis.view(), execution);
    return std::pair(std::move(fit), error);
  });
  return py::make_tuple(to_numpy(std::move(fit.coefficients)), to_numpy(std::move(fit.basis)),
                        to_numpy(fit.history), fit.converged, error, to_dict(fit.gaps));
}

GapPrior to_prior(const py::object& given) {
  if (given.is_none()) return {};
  return {given["weight"].cast<double>(), given["ridge"].cast<double>(),
          given["profile"].cast<std::vector<double>>(),
          given["centers"].cast<std::vector<double>>()};
}

py::tuple to_python(Matrix a, Matrix b) {
  return py::make_tuple(to_numpy(std::move(a)), to_numpy(std::move(b)));
}

}  // namespace

void bind_dataset(py::module_& module) {
  py::class_<Held>(module, "Dataset")
      .def(py::init(&checked), "values"_a, "threads"_a = 0, "budget"_a = unlimited, "beta"_a = 2,
           "weights"_a = py::list(), "masks"_a = py::list())
      .def_static("trusting",
                  [](const py::array& x, Known known, int threads) {
                    return Held(Dataset::trusting(dense(x), {known.first, known.second}), threads,
                                x);
                  })
      .def_static(
          "remote",
          [](py::object storage, std::pair<Index, Index> shape, bool single, Known known,
             int threads) {
            return std::unique_ptr<Held>(new Remote(storage, shape, single, known, threads));
          })
      .def("as_plain",
           [](const Held& data) {
             return Held(data.as_plain(), data.threads, data.values, data.arrays);
           })
      .def("packed",
           [](const Held& data, const Options& options) {
             const Layout& layout = data.layout();
             const bool transpose = prefers_transpose(layout.rows, layout.cols, options);
             return Held(data.run([&](const Execution& execution) {
               return data.packed(transpose, execution);
             }),
                         data.threads, data.values, data.arrays);
           })
      .def_readonly("threads", &Held::threads)
      .def_property_readonly("values", values_of)
      .def_property_readonly(
          "shape",
          [](const Held& data) { return std::pair(data.layout().rows, data.layout().cols); })
      .def_property_readonly("dtype",
                             [](const Held& data) {
                               return data.single() ? py::dtype::of<float>()
                                                    : py::dtype::of<double>();
                             })
      .def_property_readonly("scale", [](const Held& data) { return data.layout().scale; })
      .def_property_readonly("beta", [](const Held& data) { return data.observations().beta; })
      .def_property_readonly("plain", &Held::plain)
      .def(
          "source",
          [](const Held& data, bool transpose) {
            return data.source(transpose, interruptible(data.threads));
          },
          py::keep_alive<0, 1>(), WithoutGil())
      .def(
          "solver",
          [](const Held& data, const Options& options) {
            return make_solver(data, options, interruptible(data.threads));
          },
          py::keep_alive<0, 1>(), WithoutGil())
      .def("factorize", factorize_at_once)
      .def("finish",
           [](const Held& data, const Doubles& w, const Doubles& h, const Options& options,
              const py::object& gaps) {
             Factorization fit{Matrix(view<double>(w, "W")),
                               Matrix(view<double>(h, "H")),
                               {},
                               false,
                               to_prior(gaps)};
             data.run([&](const Execution& execution) { finish(fit, data, options, execution); });
             return to_python(std::move(fit.coefficients), std::move(fit.basis));
           })
      .def("project",
           [](const Held& data, const py::array& basis) {
             return on_basis(data, basis,
                             [&](const auto&... rest) { return data.project(rest...); });
           })
      .def(
          "encode",
          [](const Held& data, const py::array& basis, Options options, const py::object& gaps) {
            options.penalty.gaps = to_prior(gaps);
            return on_basis(data, basis, [&](Reals h, const Execution& execution) {
              return encode(data, h, options.penalty, execution, options.method);
            });
          },
          "basis"_a, "options"_a, "gaps"_a = py::none())
      .def("error", on_factors([](const auto&... all) { return reconstruction_error(all...); }))
      .def("combine",
           [](const Held& data, const Doubles& left) {
             const auto w = view<double>(left, "left");
             return to_numpy(
                 data.run([&](const Execution& execution) { return data.combine(w, execution); }));
           })
      .def("squared_norm",
           [](const Held& data) {
             return data.run(
                 [&](const Execution& execution) { return data.squared_norm(execution); });
           })
      .def("basis_gradient",
           [](const Held& data, const Doubles& w, const Doubles& h) {
             auto parts = on_factors(
                 [](const auto&... all) { return weighted::basis_gradient(all...); })(data, w, h);
             return to_python(std::move(parts.numerator), std::move(parts.denominator));
           })
      .def("singular_pairs", [](const Held& data, Index rank, std::uint64_t seed) {
        auto pairs = data.run([&](const Execution& execution) {
          return leading_singular_pairs(data, rank, seed, execution);
        });
        return to_python(std::move(pairs.left), std::move(pairs.right));
      });
}

}  // namespace pynmf::bindings
