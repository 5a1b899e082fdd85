// Conversions shared by the bindings of the factorisations.
#pragma once

#include <span>

#include "common.hpp"
#include "pynmf/nmf.hpp"

namespace pynmf::bindings {

// Arrays that are converted, if they have to be, on the way in.
constexpr int converted = py::array::forcecast | 0x100;  // NPY_ARRAY_ALIGNED
using Doubles = py::array_t<double, converted>;
template <class T>
using Contiguous = py::array_t<T, py::array::c_style | converted>;

template <class T>
std::span<const T> span(const Contiguous<T>& array) {
  return {array.data(), size_t(array.size())};
}

inline Data dense(const py::array& array) {
  if (holds<std::uint8_t>(array)) return view<std::uint8_t>(array, "X");
  if (holds<float>(array)) return view<float>(array, "X");
  return view<double>(array, "X");
}

inline py::array_t<double> to_numpy(const std::vector<double>& values) {
  return py::array_t<double>(Index(values.size()), values.data());
}

template <class Call>
auto without_gil(const Call& call) {
  ReleaseGil released;
  return call();
}

void bind_sources(py::module_& module);

}  // namespace pynmf::bindings
