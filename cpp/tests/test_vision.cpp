#include <algorithm>

#include "testing.hpp"

namespace pynmf::testing {
namespace {

// Smooth, and nowhere the same twice.
double scene(double y, double x) {
  return 120 + 50 * std::sin(0.21 * x + 0.002 * y * y) + 40 * std::cos(0.17 * y - 0.003 * x * x);
}

template <class T>
void check_resize(double tolerance) {
  const Random<T> image(3 * 7, 2 * 33);
  for (const auto from : {image.view(), image.backwards()}) {
    std::vector<T> small(7 * 33);
    resize(from, View<T>{small.data(), 7, 33});
    for (Index i = 0; i < 7; ++i)
      for (Index j = 0; j < 33; ++j) {
        double sum = 0;
        for (Index at = 0; at < 6; ++at) sum += from(3 * i + at / 2, 2 * j + at % 2);
        CHECK(std::abs(small[i * 33 + j] - sum / 6) <= tolerance);
      }
  }
}

}  // namespace

TEST(resize_takes_the_mean_of_each_area) {
  check_resize<std::uint8_t>(0.51);
  check_resize<std::uint16_t>(0.51);
  check_resize<float>(1e-3);
  check_resize<double>(1e-3);
}

TEST(stabilize_measures_a_shift) {
  const Index count = 5, height = 45, width = 51;
  std::vector<float> video;
  for (Index t = 0; t < count; ++t)
    for (Index at = 0; at < height * width; ++at)
      video.push_back(float(scene(at / width, at % width - (t == 3 ? 1.5 : 0))));
  const Matrix motion = stabilize(Frames<const float>{{video.data(), height, width}, count},
                                  Frames<float>{{video.data(), height, width}, count});
  CHECK(std::abs(motion(3, 0) - 1.5) < 0.1 && std::abs(motion(3, 1)) < 0.1);
}

TEST(segment_finds_the_phases_of_a_trapezoid) {
  std::vector<double> envelope;
  for (int t = 0; t < 50; ++t) envelope.push_back(std::clamp(std::min(t - 10, 40 - t), 0, 10));
  const auto phases = segment({envelope.data(), 50, 1});
  CHECK(phases[5] == Phase::neutral && phases[15] == Phase::onset && phases[25] == Phase::apex &&
        phases[35] == Phase::offset && phases[45] == Phase::neutral);
}

}  // namespace pynmf::testing
