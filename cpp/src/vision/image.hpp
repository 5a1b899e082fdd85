// The working image, and the way into and out of it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "pynmf/vision.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "vision/kernels.hpp"

namespace pynmf::vision {

// Floats in padded rows, zero at first.
class Image {
 public:
  Image(Index rows, Index cols)
      : rows_(rows),
        cols_(cols),
        stride_((cols + row_multiple - 1) / row_multiple * row_multiple),
        values_(rows * stride_) {
    std::fill_n(data(), size(), 0.f);
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }
  Index size() const { return values_.size(); }  // With the padding.
  float* data() const { return values_.data(); }
  View<float> view() const { return {data(), rows_, cols_, stride_}; }

 private:
  Index rows_, cols_, stride_;
  Buffer<float> values_;
};

// Area averaging between any pixel type and float, or within one type.
// It works on image * unit, which must fit a float, and applies `levels` to that.
template <class In, class Out>
void resample(View<const In> image, View<Out> result, double unit = 1, Levels levels = {});

// Refuses an empty image, and one too large to index with an int.
template <class T>
void check_shape(View<T> image, const char* name) {
  constexpr Index max_side = 1 << 16;
  if (std::min(image.rows, image.cols) < 1 || std::max(image.rows, image.cols) > max_side)
    throw std::invalid_argument(std::string(name) + " must be from 1 to " +
                                std::to_string(max_side) + " pixels high and wide; got " +
                                std::to_string(image.rows) + " x " + std::to_string(image.cols));
}

inline void check(Levels levels) {
  require_that(std::abs(levels.gain) < 1e6 && std::abs(levels.offset) < 1e30,
               "gain must be below 1e6 and offset below 1e30 in size");
}

// A power of two that brings the image into -1 ... 1. Refuses NaN and infinity.
template <class T>
double unit_of(View<const T> image);

}  // namespace pynmf::vision
