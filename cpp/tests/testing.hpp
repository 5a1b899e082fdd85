// A small test harness, so that a cross build needs nothing but its compiler.
#pragma once

#include <cmath>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "pynmf/pynmf.hpp"

namespace pynmf::testing {

bool add_test(const char* name, void (*run)());
[[noreturn]] void fail(const char* file, int line, const char* what);

// Each test runs once on each instruction set.
#define TEST(name)                                        \
  static void name();                                     \
  static const bool name##_added = add_test(#name, name); \
  static void name()

#define CHECK(...) ((__VA_ARGS__) ? void() : fail(__FILE__, __LINE__, #__VA_ARGS__))

#define CHECK_THROWS(Error, ...)                                    \
  try {                                                             \
    __VA_ARGS__;                                                    \
    fail(__FILE__, __LINE__, #__VA_ARGS__ " should throw " #Error); \
  } catch (const Error&) {                                          \
  }

inline bool close(double value, double expected, double tolerance) {
  return std::abs(value - expected) <= tolerance * std::abs(expected);
}

inline bool same(const Matrix& a, const Matrix& b) {
  return a.rows() == b.rows() &&
         std::equal(a.data(), a.data() + a.size(), b.data(), b.data() + b.size());
}

// Numbers in [0, 255), with no spare room around them, so that the sanitizer sees any overrun.
template <class T>
struct Random {
  Random(Index rows, Index cols, unsigned seed = 0) : rows(rows), cols(cols), values(rows * cols) {
    std::minstd_rand generator(seed + 1);
    for (T& value : values) value = T(generator() % 255000 / 1000.0);
  }
  View<const T> view() const { return {values.data(), rows, cols}; }
  // The same memory in column-major order, read from its far end.
  View<const T> backwards() const { return {&values.back(), rows, cols, -1, -rows}; }

  Index rows, cols;
  std::vector<T> values;
};

inline const Execution cancelled{.cancel = [] { return true; }};

}  // namespace pynmf::testing
