#include <array>

#include "pynmf/face.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"
#include "vision/image.hpp"

namespace pynmf {
namespace vision {
namespace {

constexpr double scale_step = 1.12;
constexpr double max_pixels = 1 << 24;  // Of the image at the finest scale.

void check(const Cascade& cascade) {
  require_that(!cascade.stages.empty(), "the cascade has no stages");
  for (const auto& stage : cascade.stages)
    for (const auto& stump : stage.stumps) {
      const auto [x, y, w, h] = stump.cell;
      if (std::min({x, y, w, h}) < 0 || std::max(x + 3.0 * w, y + 3.0 * h) > Cascade::window)
        throw std::invalid_argument("a feature of the cascade reaches outside its window");
    }
}

// Sums over all rectangles from the top left, of the image as 16-bit levels. They may wrap around:
// their differences are still exact. The kernel reads up to a vector past the last.
std::vector<std::uint32_t> integral_of(const Image& image, float low, float high) {
  const Index stride = image.cols() + 1;
  std::vector<std::uint32_t> sums((image.rows() + 1) * stride + row_multiple);
  const float gain = 65535 / (high - low);
  for (Index i = 0; i < image.rows(); ++i) {
    std::uint32_t across = 0;
    for (Index j = 0; j < image.cols(); ++j) {
      across += std::uint32_t(std::int32_t(gain * (image.view()(i, j) - low) + 0.5f));
      sums[(i + 1) * stride + j + 1] = sums[i * stride + j + 1] + across;
    }
  }
  return sums;
}

// The top left corners of the windows that pass every stage.
std::vector<std::array<Index, 2>> scan(const Image& image, float low, float high,
                                       const Cascade& cascade) {
  const auto vote = kernels<ImageKernels>().vote;
  const std::vector<std::uint32_t> sums = integral_of(image, low, high);
  const Index stride = image.cols() + 1, across = image.cols() - Cascade::window + 1;
  std::vector<std::array<Index, 2>> corners;
  for (Index i = 0; i + Cascade::window <= image.rows(); ++i) {
    for (Index j = 0; j < across; j += row_multiple) {
      unsigned alive = (1u << std::min(row_multiple, across - j)) - 1;
      for (auto stage = cascade.stages.begin(); alive && stage != cascade.stages.end(); ++stage)
        alive = vote(&sums[i * stride + j], stride, stage->stumps.data(), std::ssize(stage->stumps),
                     stage->threshold, alive);
      for (Index k = 0; alive >> k; ++k)
        if (alive >> k & 1) corners.push_back({i, j + k});
    }
  }
  return corners;
}

}  // namespace
}  // namespace vision

template <class T>
std::vector<Box> detect(View<const T> image, const Cascade& cascade, double smallest,
                        double largest, const Execution& execution) {
  using namespace vision;
  check_shape(image, "image");
  check(cascade);
  require_that(smallest >= Cascade::window && largest > 0,
               "smallest must be at least 24 pixels, and largest positive");
  const auto reduced = [&](double side) {
    const double scale = Cascade::window / side;
    return Image(std::lround(image.rows * scale), std::lround(image.cols * scale));
  };
  const double area = double(image.rows * image.cols), unit = unit_of(image);
  smallest = std::max(smallest, Cascade::window * std::sqrt(area / max_pixels));
  largest = std::min({largest, double(image.rows), double(image.cols)});
  std::vector<double> sides;
  for (double side = smallest; side <= largest; side *= scale_step) sides.push_back(side);
  if (sides.empty()) return {};

  // The caller's image is read once. Twice the finest scale keeps the others sharp.
  const Image base = reduced(std::max<double>(smallest / 2, Cascade::window));
  resample(image, base.view(), unit);
  float low = 1, high = -1;
  for (Index i = 0; i < base.rows(); ++i)
    for (Index j = 0; j < base.cols(); ++j) {
      low = std::min(low, base.view()(i, j));
      high = std::max(high, base.view()(i, j));
    }
  if (high - low < 1e-6f) return {};

  std::vector<std::vector<Box>> found(sides.size());
  const int threads = team_size(execution, std::ssize(sides), 300.0 * double(base.size()));
  parallel_for(execution, std::ssize(sides), threads, [&](Index s, int) {
    const Image small = reduced(sides[s]);
    resample<float>(base.view(), small.view());
    const double across = double(image.cols) / small.cols(),
                 down = double(image.rows) / small.rows();
    for (const auto [i, j] : scan(small, low, high, cascade))
      found[s].push_back({j * across, i * down, Cascade::window * across, Cascade::window * down});
  });
  std::vector<Box> all;
  for (const auto& boxes : found) all.insert(all.end(), boxes.begin(), boxes.end());
  return all;
}

#define PYNMF_INSTANTIATE(T) \
  template std::vector<Box> detect(View<const T>, const Cascade&, double, double, const Execution&);
PYNMF_INSTANTIATE(std::uint8_t)
PYNMF_INSTANTIATE(std::uint16_t)
PYNMF_INSTANTIATE(float)
PYNMF_INSTANTIATE(double)

}  // namespace pynmf
