// Checks on series, and what is done to them before and after the recurrence.
#pragma once

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>

#include "dtw/strip.hpp"
#include "runtime/memory.hpp"

namespace pynmf::warping {

template <class... Parts>
[[noreturn, gnu::cold]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

// What the caller calls a series: "a", or "A[3]" with an index.
struct Name {
  const char* text;
  Index index = -1;
};
std::ostream& operator<<(std::ostream& stream, Name name);

void check_shape(Index rows, Index cols, Name name);
void check_same_dims(Index dims, Name name, Index other_dims, Name other);
template <class T>
void check_finite(View<const T> series, Name name);

template <class T>
double largest_magnitude(View<const T> series);

// A series as the kernel needs it. Under the cosine metric its frames get the length sqrt(1/2), so
// that |x - y|^2 = 1 - cos(x, y), and zero frames point along an added dimension.
template <class T>
class Frames {
 public:
  Frames(View<const T> series, DtwMetric metric) : view(series) {
    if (metric == DtwMetric::cosine) normalise();
  }
  View<const T> view;

 private:
  void normalise();
  Buffer<T> copy_;
};

inline double to_distance(double cost, DtwMetric metric) {
  return metric == DtwMetric::squared ? std::sqrt(cost) : cost;
}

// A distance between these was not harmed by squares that overflow or underflow in T.
template <class T>
constexpr double least_safe = sizeof(T) == 8 ? 0x1p-480 : 0x1p-45;
template <class T>
constexpr double most_safe = sizeof(T) == 8 ? 0x1p500 : 0x1p60;

// Whether a path is so long that a sum in T would lose its later terms to rounding. Between open
// ends a path is about as long as a.
template <class T>
bool needs_double(Index rows, Index cols, const DtwOptions& options) {
  const Index length = options.open_begin && options.open_end ? rows : std::max(rows, cols);
  return sizeof(T) == 4 && length > 1 << 14;
}

// Whether squares that overflow or underflow may have harmed a distance.
template <class T>
bool out_of_range(double distance, View<const T> a, View<const T> b);

// Warps two series, as Frames gives them. If the distance is out of range it does so again, in
// float64 and scaled by a power of two. A long pair is in float64 from the start.
template <class T>
DtwResult solve_pair(View<const T> a, View<const T> b, const DtwOptions& options, bool with_path,
                     const Execution& execution);

}  // namespace pynmf::warping
