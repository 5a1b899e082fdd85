// pynmf._core.dtw
//
// Warping a short pair takes less time than a few lines of Python, so the options are read here.
#include "pynmf/dtw.hpp"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "common.hpp"

namespace pynmf::bindings {
namespace {

[[noreturn]] void refuse(const char* name, const std::string& wanted, py::handle value) {
  PyErr_Clear();
  throw py::value_error(name + (" must be " + wanted) + "; got " + std::string(py::repr(value)));
}

Index read_count(const char* name, py::handle value, const char* wanted) {
  const Index count = PyBool_Check(value.ptr()) ? -1 : PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (count < 0) refuse(name, wanted, value);
  return count;
}

double read_number(const char* name, py::handle value, int least) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (!(number >= least)) refuse(name, "a number, at least " + std::to_string(least), value);
  return number;
}

// The place of a string among the choices.
int read_choice(const char* name, py::handle value,
                std::initializer_list<std::string_view> choices) {
  Index size;
  if (const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size))
    for (const auto& choice : choices)
      if (choice == std::string_view(text, size)) return int(&choice - choices.begin());
  std::string wanted;
  for (const auto& choice : choices)
    wanted += (wanted.empty() ? "one of '" : "', '") + std::string(choice);
  refuse(name, wanted + "'", value);
}

// The options come as (radius, max_slope, metric, steps, penalty, open_begin, open_end).
struct Settings {
  Settings(const py::tuple& items, int threads, py::handle path_memory = Py_None)
      : threads(threads) {
    if (items.size() != 7) throw py::value_error("options must have 7 items");
    const auto item = [&](int i) { return py::object(items[i]); };
    if (!item(0).is_none())
      options.radius =
          read_count("radius", item(0), "a whole number of frames, at least 0, or None");
    if (!item(1).is_none()) options.max_slope = read_number("max_slope", item(1), 1);
    options.metric =
        DtwMetric(read_choice("metric", item(2), {"squared", "absolute", "euclidean", "cosine"}));
    options.steps =
        DtwSteps(read_choice("steps", item(3), {"symmetric1", "symmetric2", "asymmetric"}));
    options.penalty = read_number("penalty", item(4), 0);
    options.open_begin = py::bool_(item(5));
    options.open_end = py::bool_(item(6));
    if (!path_memory.is_none())
      options.path_memory =
          read_count("path_memory", path_memory, "a whole number of bytes, at least 0");
  }

  // Calls call(options, execution). A job of a few microseconds keeps the GIL, which is quicker.
  template <class Call>
  auto run(Index rows, Index cols, Index dims, Call call) const {
    const double band = 2.0 * double(options.radius) + double(std::abs(rows - cols)) + 16;
    const double width = options.radius < 0 ? double(cols) : std::min(double(cols), band);
    if (double(rows) * width * double(dims) < 32768) return call(options, Execution{1});
    return run(call);
  }

  template <class Call>
  auto run(Call call) const {
    const Execution execution = interruptible(threads);
    ReleaseGil release;
    return call(options, execution);
  }

  DtwOptions options;
  int threads;
};

// Calls call(T()) for T float or double.
template <class Call>
auto in_precision(bool single, Call call) {
  return single ? call(float()) : call(double());
}

// Calls call(a, b, options, execution), for two arrays of one type.
auto on_pair(const py::array& a, const py::array& b, const Settings& settings, auto call) {
  const auto typed = [&]<class T>(T) {
    const auto x = view<T>(a, "a"), y = view<T>(b, "b");
    return settings.run(x.rows, y.rows, x.cols,
                        [&](const auto&... rest) { return call(x, y, rest...); });
  };
  if (holds<double>(a)) return typed(double());
  return holds<float>(a) ? typed(float()) : typed(std::uint8_t());
}

py::tuple to_python(const DtwResult& result) {
  return py::make_tuple(to_numpy(result.path), result.cost, result.distance);
}

// A list of series, or an array of shape (series, time, dim), which the views keep alive.
template <class T>
class SeriesViews {
 public:
  SeriesViews(const py::object& source, const std::string& name) {
    if (!py::isinstance<py::array>(source)) {
      arrays_ = source.cast<std::vector<py::array>>();
      for (const py::array& array : arrays_) views_.push_back(view<T>(array, name));
      return;
    }
    const py::array& stack = arrays_.emplace_back(source);
    const Index count = stack.ndim() == 3 ? stack.shape(0) : -1, size = sizeof(T);
    if (count < 0) throw py::value_error(name + " must have three dimensions");
    if (count == 0) return;
    if (count > 1 && stack.strides(0) % size)
      throw py::value_error(name + " is not aligned in memory; pass a copy");
    views_.assign(count, view<T>(arrays_.emplace_back(source[py::int_(0)]), name));
    for (Index i = 0; i < count; ++i) views_[i].data += i * arrays_[0].strides(0) / size;
  }
  SeriesList<T> list() const { return views_; }

 private:
  std::vector<py::array> arrays_;
  std::vector<View<const T>> views_;
};

// Calls call(a, b, options, execution). The collections are one span if they are one object.
template <class Call>
void on_lists(const py::object& a, const py::object& b, bool single, const Settings& settings,
              Call call) {
  in_precision(single, [&]<class T>(T) {
    const bool same = a.is(b);
    const SeriesViews<T> x(a, "A"), y(same ? py::object(py::list()) : b, "B");
    settings.run([&](const auto&... rest) { call(x.list(), (same ? x : y).list(), rest...); });
  });
}

// Calls call(series, options, execution).
template <class Call>
auto on_list(const py::object& series, bool single, const Settings& settings, Call call) {
  return in_precision(single, [&]<class T>(T) {
    const SeriesViews<T> views(series, "series");
    return settings.run([&](const auto&... rest) { return call(views.list(), rest...); });
  });
}

py::tuple search(const py::array& pattern, const py::array& series, Index k, bool normalize,
                 const py::tuple& options, int threads) {
  const auto matches = in_precision(holds<float>(pattern), [&]<class T>(T) {
    const auto x = view<T>(pattern, "pattern"), y = view<T>(series, "series");
    return Settings(options, threads).run([&](const DtwOptions& warp, const Execution& execution) {
      return dtw_search(x, y, {warp, k, normalize}, execution);
    });
  });
  py::array_t<Index> starts(Index(matches.size()));
  py::array_t<double> distances(Index(matches.size()));
  std::ranges::transform(matches, starts.mutable_data(), &DtwMatch::start);
  std::ranges::transform(matches, distances.mutable_data(), &DtwMatch::distance);
  return py::make_tuple(starts, distances);
}

py::array average(const py::object& series, bool single, const std::optional<py::array>& init,
                  Index max_iter, double tol, const py::tuple& options, int threads) {
  const View<const double> start = init ? view<double>(*init, "init") : View<const double>{};
  return to_numpy(on_list(series, single, Settings(options, threads),
                          [&](auto list, const DtwOptions& warp, const Execution& execution) {
                            return dtw_average(list, {warp, start, max_iter, tol}, execution);
                          }));
}

py::tuple kmeans(const py::object& series, bool single, Index clusters, Index starts,
                 Index max_iter, double tol, std::uint64_t seed, const py::tuple& options,
                 int threads) {
  DtwClusters found =
      on_list(series, single, Settings(options, threads),
              [&](auto list, const DtwOptions& warp, const Execution& execution) {
                return dtw_kmeans(list, {warp, clusters, starts, max_iter, tol, seed}, execution);
              });
  py::list centers;
  for (Matrix& center : found.centers) centers.append(to_numpy(std::move(center)));
  return py::make_tuple(centers,
                        py::array_t<Index>(Index(found.labels.size()), found.labels.data()),
                        found.inertia, found.iterations, found.converged);
}

}  // namespace

void bind_dtw(py::module_ module) {
  module.def("path", [](const py::array& a, const py::array& b, const py::tuple& options,
                        int threads, py::handle memory) {
    return to_python(
        on_pair(a, b, {options, threads, memory}, [](const auto&... all) { return dtw(all...); }));
  });
  module.def("distance",
             [](const py::array& a, const py::array& b, const py::tuple& options, int threads) {
               return on_pair(a, b, {options, threads},
                              [](const auto&... all) { return dtw_distance(all...); });
             });
  module.def("from_costs",
             [](const py::array& costs, const py::tuple& options, int threads, py::handle memory) {
               const Settings settings(options, threads, memory);
               return to_python(in_precision(holds<float>(costs), [&]<class T>(T) {
                 const auto matrix = view<T>(costs, "costs");
                 return settings.run(matrix.rows, matrix.cols, 1, [&](const auto&... rest) {
                   return dtw_from_costs(matrix, rest...);
                 });
               }));
             });
  module.def("matrix", [](const py::object& a, const py::object& b, bool single,
                          py::array distances, const py::tuple& options, int threads) {
    const View<double> out = mutable_view<double>(distances, "distances");
    on_lists(a, b, single, Settings(options, threads),
             [&](auto x, auto y, const auto&... rest) { dtw_matrix(x, y, out, rest...); });
  });
  module.def("nearest", [](const py::object& a, const py::object& b, bool single, py::array indices,
                           py::array distances, const py::tuple& options, int threads) {
    const View<Index> which = mutable_view<Index>(indices, "indices");
    const View<double> out = mutable_view<double>(distances, "distances");
    on_lists(a, b, single, Settings(options, threads),
             [&](auto x, auto y, const auto&... rest) { dtw_nearest(x, y, which, out, rest...); });
  });
  module.def("search", search);
  module.def("average", average);
  module.def("kmeans", kmeans);
}

}  // namespace pynmf::bindings
