// Sources, and the messages that pass between a solver and its source.
#include "common.hpp"

namespace pynmf::bindings {
namespace {

Matrix matrix(py::handle array) { return Matrix(view<double>(array.cast<Doubles>(), "a matrix")); }

std::vector<double> vector(py::handle array) {
  const auto values = array.cast<Contiguous<double>>();
  return {values.data(), values.data() + values.size()};
}

// Steps and sums cross into Python as dictionaries, which can be sent to another process.
py::dict to_python(const BasisStep& s) {
  return py::dict("rule"_a = int(s.rule), "left"_a = to_numpy(s.left), "mix"_a = to_numpy(s.mix),
                  "resolvent"_a = to_numpy(s.resolvent), "rescale"_a = to_numpy(s.rescale),
                  "pull"_a = to_numpy(s.pull), "offset"_a = to_numpy(s.offset),
                  "frozen"_a = s.frozen, "sweeps"_a = s.sweeps, "momentum"_a = s.momentum,
                  "sigma"_a = s.sigma, "delta"_a = s.delta, "want_totals"_a = s.want_totals,
                  "want_norms"_a = s.want_norms, "splits"_a = s.splits);
}

BasisStep to_step(const py::dict& s) {
  const int rule = s["rule"].cast<int>();
  if (rule < 0 || rule > int(BasisStep::Rule::multiply)) throw py::value_error("unknown rule");
  return {BasisStep::Rule(rule),
          matrix(s["left"]),
          matrix(s["mix"]),
          matrix(s["resolvent"]),
          vector(s["rescale"]),
          vector(s["pull"]),
          vector(s["offset"]),
          s["frozen"].cast<Index>(),
          s["sweeps"].cast<int>(),
          s["momentum"].cast<double>(),
          s["sigma"].cast<double>(),
          s["delta"].cast<double>(),
          s["want_totals"].cast<bool>(),
          s["want_norms"].cast<bool>(),
          s["splits"].cast<int>()};
}

py::dict to_python(Sums s) {
  return py::dict("cross"_a = to_numpy(std::move(s.cross)), "gram"_a = to_numpy(std::move(s.gram)),
                  "totals"_a = to_numpy(s.totals), "norms"_a = to_numpy(s.norms));
}

using LayoutTuple = std::tuple<Index, Index, double, double, double, bool>;

Layout to_layout(const LayoutTuple& given) {
  const auto [rows, cols, scale, density, epsilon, transposed] = given;
  if (rows < 1 || cols < 1 || !(scale > 0) || !(density > 0))
    throw py::value_error("not a valid layout");
  return {rows, cols, scale, density, epsilon, transposed};
}

// A source written in Python, with the methods that Source has there.
class ForeignSource final : public Source {
 public:
  ForeignSource(py::object self, const Layout& layout)
      : Source(layout), self_(share(std::move(self))) {}

  Sums pass(const BasisStep& step, const Execution& execution) override {
    execution.poll();
    py::gil_scoped_acquire gil;
    const py::dict s = self_->attr("run")(to_python(step));
    Sums sums{matrix(s["cross"]), matrix(s["gram"]), vector(s["totals"]), vector(s["norms"])};
    candidate_rank_ = step.rule == BasisStep::Rule::keep ? rank_ : step.left.rows();
    if (sums.cross.rows() != candidate_rank_ || sums.cross.cols() != layout.rows ||
        sums.gram.rows() != candidate_rank_ || sums.gram.cols() != candidate_rank_ ||
        Index(sums.totals.size()) != step.want_totals * candidate_rank_ ||
        Index(sums.norms.size()) != step.want_norms * layout.rows)
      throw py::value_error("the source returned sums of the wrong shape");
    return sums;
  }
  void accept() override {
    py::gil_scoped_acquire gil;
    self_->attr("accept")();
    rank_ = candidate_rank_;
  }
  void write_basis(View<const double> basis, const std::vector<double>& scales) override {
    py::gil_scoped_acquire gil;
    self_->attr("write_basis")(to_numpy(Matrix(basis)), scales);
    rank_ = basis.rows;
  }
  Matrix read_basis() override {
    py::gil_scoped_acquire gil;
    Matrix basis = matrix(self_->attr("read_basis")());
    if (basis.rows() != rank_)
      throw py::value_error("the source returned a basis of the wrong shape");
    return basis;
  }
  std::shared_ptr<Source> sample(const Sample& sample, const Execution&) override {
    py::gil_scoped_acquire gil;
    return held(
        self_->attr("sample")(py::array_t<Index>(std::ssize(sample.columns), sample.columns.data()),
                              to_numpy(sample.scales)));
  }
  std::shared_ptr<Source> in_double() override {
    py::gil_scoped_acquire gil;
    return layout.single() ? held(self_->attr("in_double")()) : nullptr;
  }

 private:
  // The Python object may be what keeps the source's data alive.
  std::shared_ptr<Source> held(py::object made) const {
    auto* const source = made.cast<Source*>();
    if (!source || source->layout.rows != layout.rows)
      throw py::value_error("the source returned another of the wrong shape");
    return {share(std::move(made)), source};
  }

  std::shared_ptr<py::object> self_;
  Index rank_ = 0, candidate_rank_ = 0;
};

}  // namespace

void bind_sources(py::module_& module) {
  py::class_<Source, std::shared_ptr<Source>>(module, "Source")
      .def("run",
           [](Source& self, const py::dict& given, int threads) {
             const BasisStep step = to_step(given);
             return to_python(without_gil([&] { return self.pass(step, interruptible(threads)); }));
           })
      .def("in_double", &Source::in_double, py::keep_alive<0, 1>())
      .def("accept", &Source::accept)
      .def("write_basis",
           [](Source& self, const Doubles& basis, const std::vector<double>& scales) {
             self.write_basis(view<double>(basis, "basis"), scales);
           })
      .def("read_basis", [](Source& self) { return to_numpy(self.read_basis()); });

  module.def(
      "dense_source",
      [](const py::array& x, double scale, bool transpose, Index budget, double density) {
        return dense_source(dense(x), scale, transpose, budget, density);
      },
      py::keep_alive<0, 1>(), "x"_a.noconvert(), "scale"_a, "transpose"_a, "budget"_a,
      "density"_a = 1);

  module.def("streamed_source", [](const py::function& read, const py::array& like, double scale,
                                   bool transposed, Index budget, double density) {
    const Reader reader = [read = share(read),
                           block = share(py::none())](std::span<const Index> columns) {
      py::gil_scoped_acquire gil;
      *block = py::none();
      *block = (*read)(py::array_t<Index>(Index(columns.size()), columns.data())).cast<py::array>();
      return dense(block->cast<py::array>());
    };
    return streamed_source(reader, dense(like), scale, transposed, budget, density);
  });

  module.def("foreign_source", [](py::object self, const LayoutTuple& layout) {
    return std::shared_ptr<Source>(new ForeignSource(std::move(self), to_layout(layout)));
  });

  module.def("product_source", [](const py::function& multiply, const Doubles& norms, bool widens,
                                  const LayoutTuple& layout) {
    const auto call = [multiply = share(multiply), result = share(py::none())](Reals factor,
                                                                               bool transposed) {
      py::gil_scoped_acquire gil;
      return std::visit(
          [&]<class T>(View<const T> given) -> Reals {
            // A copy, which an operator may keep or change.
            const py::array_t<T> own({given.rows, given.cols}, given.data);
            const py::array_t<T, py::array::forcecast> made((*multiply)(own, transposed));
            *result = made;
            return view<T>(made, "a product");
          },
          factor);
    };
    return product_source({call, vector(norms), widens}, to_layout(layout));
  });

  module.def("unit_scale", &unit_scale);
  module.def(
      "survey",
      [](const py::array& x, int threads, Index row, Index col) {
        const Data data = dense(x);
        const Survey found =
            without_gil([&] { return survey(data, interruptible(threads), row, col); });
        return std::pair(found.maximum, found.nonzeros);
      },
      "x"_a, "threads"_a, "row"_a = 0, "col"_a = 0);
}

}  // namespace pynmf::bindings
