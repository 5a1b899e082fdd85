// pynmf._core.alignment
#include "common.hpp"
#include "pynmf/frames.hpp"
#include "pynmf/soft_warp.hpp"
#include "pynmf/time_warped.hpp"

namespace pynmf::bindings {
namespace {

// A path has a row for each tick, and a column for each sequence.
GroupPath group_path(const py::array& array) {
  const auto table = view<Index>(array, "path");
  GroupPath path(table.cols, std::vector<Index>(table.rows));
  for (Index n = 0; n < table.cols; ++n)
    for (Index tick = 0; tick < table.rows; ++tick) path[n][tick] = table(tick, n);
  return path;
}

py::array table_of(const GroupPath& path) {
  py::array_t<Index> array({path.empty() ? 0 : path[0].size(), path.size()});
  auto table = array.mutable_unchecked<2>();
  for (Index n = 0; n < table.shape(1); ++n)
    for (Index tick = 0; tick < table.shape(0); ++tick) table(tick, n) = path[n][tick];
  return array;
}

std::vector<Matrix> matrices(const std::vector<Doubles>& arrays, const std::string& name) {
  std::vector<Matrix> result;
  for (const Doubles& array : arrays) result.emplace_back(view<double>(array, name));
  return result;
}

// Images, or rows as images one pixel high.
Rendering rendering(const py::array& array) {
  if (array.ndim() < 2 || array.ndim() > 3 || array.shape(0) == 0)
    throw py::value_error("frames must have two or three dimensions, and hold a frame");
  if (array.strides(0) % array.itemsize())
    throw py::value_error("frames are not aligned in memory");
  const auto typed = [&]<class T>(T) -> Rendering {
    const View<const T> first = view<T>(array[py::int_(0)].cast<py::array>(), "frames");
    return Frames<const T>{array.ndim() == 2 ? first.transposed() : first, array.shape(0),
                           array.strides(0) / array.itemsize()};
  };
  if (holds<std::uint8_t>(array)) return typed(std::uint8_t{});
  if (holds<std::uint16_t>(array)) return typed(std::uint16_t{});
  return holds<float>(array) ? typed(float{}) : typed(double{});
}

// New frames of this size, which fill(frames, execution) writes.
template <class T, class Fill>
py::array new_frames(Index count, Pair<Index> shape, int threads, const Fill& fill) {
  py::array_t<T> array({count, shape[0], shape[1]});
  const Frames<T> result{{array.mutable_data(), shape[0], shape[1]}, count};
  without_gil([&] { fill(result, interruptible(threads)); });
  return array;
}

void bind_frames(py::module_& module) {
  module.def("resize_frames", [](const py::array& array, Pair<Index> shape, int threads) {
    const auto call = [&]<class T>(Frames<const T> frames) {
      return new_frames<T>(frames.count, shape, threads, std::bind_front(resize_frames<T>, frames));
    };
    return std::visit(call, rendering(array));
  });
  module.def("soften", [](const py::array& array, Pair<Index> shape, int threads) {
    const auto call = [&]<class T>(Frames<const T> frames) {
      return new_frames<Softened<T>>(frames.count, shape, threads,
                                     std::bind_front(soften<T>, frames));
    };
    return std::visit(call, rendering(array));
  });
  module.def("enlarge_parts", [](const Doubles& array, Pair<Index> shape, int threads) {
    const auto parts = std::get<Frames<const double>>(rendering(array));
    return new_frames<double>(parts.count, shape, threads, std::bind_front(enlarge_parts, parts));
  });
}

void bind_search(py::module_& module) {
  const auto make = [](const std::vector<std::vector<py::array>>& clips, int threads) {
    std::vector<Footage> footage;
    for (const auto& arrays : clips) {
      Footage& clip = footage.emplace_back(Footage{{}, arrays.at(0).ndim() == 3});
      for (const py::array& array : arrays) clip.renderings.push_back(rendering(array));
    }
    ReleaseGil release;
    return WarpSearch(footage, interruptible(threads));
  };
  py::class_<WarpSearch>(module, "WarpSearch")
      .def(py::init(make))
      .def("narrow",
           [](WarpSearch& self, int threads) {
             const auto found = without_gil([&] { return self.narrow(interruptible(threads)); });
             return std::pair(found.first, found.first + found.count);
           })
      .def("run", [](const WarpSearch& self, int threads) {
        const SearchResult found = without_gil([&] { return self.run(interruptible(threads)); });
        return py::make_tuple(table_of(found.path), to_numpy(found.scores));
      });
  module.def(
      "warp_group", [](const std::vector<Doubles>& arrays, const py::array& start, int threads) {
        const std::vector<Matrix> series = matrices(arrays, "a series");
        const GroupWarpOptions options{.start = group_path(start)};
        return table_of(
            without_gil([&] { return warp_group(series, options, interruptible(threads)); }));
      });
}

template <auto Part>
py::tuple of_each(const GroupSolver& solver) {
  py::tuple parts(solver.size());
  for (int n = 0; n < solver.size(); ++n) {
    if constexpr (std::is_same_v<decltype((solver.*Part)(n)), Matrix>)
      parts[n] = to_numpy((solver.*Part)(n));
    else
      parts[n] = (solver.*Part)(n);
  }
  return parts;
}

void bind_solver(py::module_& module) {
  const auto make = [](const py::tuple& sources, Index rank, std::vector<Penalty> penalties,
                       double coupling, double step_penalty, const std::vector<Doubles>& guides,
                       Method method, double tol, int threads) {
    const auto list = sources.cast<std::vector<std::shared_ptr<Source>>>();
    GroupOptions options{rank,         std::move(penalties),        coupling,
                         step_penalty, matrices(guides, "a guide"), method,
                         tol};
    ReleaseGil release;
    return GroupSolver(list, std::move(options), interruptible(threads));
  };
  py::class_<GroupSolver, IterativeSolver>(module, "GroupSolver")
      .def(py::init(make), "sources"_a, "rank"_a, "penalties"_a, "coupling"_a, "step_penalty"_a,
           "guides"_a, "method"_a, "tol"_a, "threads"_a, py::keep_alive<1, 2>())
      .def("start",
           [](GroupSolver& self, const py::array& table, std::uint64_t seed, int threads) {
             GroupPath path = group_path(table);
             without_gil([&] { self.start(std::move(path), seed, interruptible(threads)); });
           })
      .def("path", [](const GroupSolver& self) { return table_of(self.path()); })
      .def("coefficients", of_each<&GroupSolver::coefficients>)
      .def("basis", of_each<&GroupSolver::basis>)
      .def("scales", of_each<&GroupSolver::scale>);
}

}  // namespace

void bind_alignment(py::module_ module) {
  bind_frames(module);
  bind_search(module);
  bind_solver(module);
  module.def(
      "soft_warp",
      [](py::array cells, const py::array& row_penalties, const py::array& column_penalties,
         int threads, bool within) {
        const View<float> values = mutable_view<float>(cells, "cells");
        const auto by_row = view<float>(row_penalties, "row_penalties");
        const auto by_column = view<float>(column_penalties, "column_penalties");
        ReleaseGil release;
        return (within ? soft_warp_within : soft_warp)(values, by_row, by_column,
                                                       interruptible(threads));
      },
      "cells"_a.noconvert(), "row_penalties"_a, "column_penalties"_a, "threads"_a = 1,
      "within"_a = false);
}

}  // namespace pynmf::bindings
