#include <complex>

#include "pynmf/face.hpp"
#include "vision/registration.hpp"

namespace pynmf {
namespace vision {
namespace {

using Point = std::complex<double>;  // x + i y

// The matched part of the face's square: brows to mouth, without hair or background.
constexpr Box inner{0.16, 0.16, 0.68, 0.68};
constexpr Box surroundings{-0.15, -0.15, 1.3, 1.3};      // Where the next image is searched.
constexpr std::array<Index, 3> patch_sides{12, 24, 48};  // Coarse to fine.
constexpr int max_steps = 8;
constexpr double precision = 0.03;  // Pixels of a patch.
constexpr double min_correlation = 0.5;
constexpr double max_zoom = 4, max_tilt = 1.2;  // Radians.

// Places the face's square in an image.
struct Pose {
  Point centre;
  Point side;  // Its top edge, from left to right.

  explicit Pose(Box face)
      : centre(face.x + face.width / 2, face.y + face.height / 2), side(face.width) {}
  Point at(double x, double y) const { return centre + side * Point(x - 0.5, y - 0.5); }
};

void check_box(Box box, double smallest, double largest, const char* name) {
  for (const double value : {box.x, box.y, box.width, box.height})
    if (!(std::abs(value) <= largest) || std::min(box.width, box.height) < smallest)
      throw std::invalid_argument(std::string(name) + " is empty, too large or not finite");
}

void check_face(Box face) { check_box(face, 1, 1 << 17, "the face's box"); }

// A reduced copy of the image around a part of the face. Interpolating the image itself at a
// coarser spacing would alias.
class Window {
 public:
  // `spacing` is that of the samples to come, in shares of the face's side.
  template <class T>
  Window(View<const T> image, const Pose& pose, Box part, double spacing) : pixels_(1, 1) {
    const double reduction = std::max(1.0, spacing * std::abs(pose.side)), margin = 2 * reduction;
    const double right = part.x + part.width, bottom = part.y + part.height;
    const Point a = pose.at(part.x, part.y), b = pose.at(right, part.y),
                c = pose.at(part.x, bottom), d = pose.at(right, bottom);
    const auto span = [&](std::initializer_list<double> ends, Index size) {
      const double begin = std::clamp(std::min(ends) - margin, 0.0, size - 1.0);
      const double end = std::clamp(std::max(ends) + margin + 1, begin + 1, double(size));
      return std::array{Index(begin), Index(end) - Index(begin)};
    };
    const auto [x, width] = span({a.real(), b.real(), c.real(), d.real()}, image.cols);
    const auto [y, height] = span({a.imag(), b.imag(), c.imag(), d.imag()}, image.rows);
    const View<const T> block = image.block(y, x, height, width);
    pixels_ = Image(Index(std::ceil(height / reduction)), Index(std::ceil(width / reduction)));
    unit_ = unit_of(block);
    resample(block, pixels_.view(), unit_);
    corner_ = Point(double(x), double(y));
    across_ = double(pixels_.cols()) / width;
    down_ = double(pixels_.rows()) / height;
  }

  // The same window for samples twice as far apart.
  Window halved() const {
    Window half(Image((pixels_.rows() + 1) / 2, (pixels_.cols() + 1) / 2), *this);
    resample<float>(pixels_.view(), half.pixels_.view());
    return half;
  }

  double unit() const { return unit_; }

  // Beyond the window, its edge is repeated.
  void sample(const Pose& pose, Box part, const Image& out) const {
    const double dx = part.width / out.cols(), dy = part.height / out.rows();
    const Point first = pose.at(part.x + dx / 2, part.y + dy / 2) - corner_;
    const Point right = pose.side * dx, below = pose.side * Point(0, dy);
    const float map[2][3] = {{float(first.real() * across_ - 0.5), float(right.real() * across_),
                              float(below.real() * across_)},
                             {float(first.imag() * down_ - 0.5), float(right.imag() * down_),
                              float(below.imag() * down_)}};
    kernels<ImageKernels>().warp(pixels_.view(), map, out.view());
  }

 private:
  Window(Image pixels, const Window& area)
      : pixels_(std::move(pixels)),
        corner_(area.corner_),
        across_(area.across_ * pixels_.cols() / area.pixels_.cols()),
        down_(area.down_ * pixels_.rows() / area.pixels_.rows()),
        unit_(area.unit_) {}

  Image pixels_;
  Point corner_;
  double across_, down_, unit_;
};

// Brings a patch to mean 0 and variance 1, or to zeros if it is blank. Its padding is missing.
void standardise(const Image& patch) {
  const View<float> v = patch.view();
  double sum = 0, squares = 0;
  for (Index i = 0; i < v.rows; ++i)
    for (Index j = 0; j < v.cols; ++j) sum += v(i, j), squares += double(v(i, j)) * v(i, j);
  const double n = double(v.rows * v.cols), mean = sum / n, variance = squares / n - mean * mean;
  const float gain = variance > 1e-10 * mean * mean + 1e-30 ? float(1 / std::sqrt(variance)) : 0;
  for (Index i = 0; i < v.rows; ++i)
    for (Index j = 0; j < v.row_stride; ++j)
      v(i, j) = j < v.cols ? gain * (v(i, j) - float(mean)) : NAN;
}

// The inner face at each of patch_sides.
class Patches {
 public:
  template <class T>
  Patches(View<const T> image, const Pose& pose) {
    windows_.emplace_back(image, pose, surroundings, inner.width / patch_sides.back());
    while (windows_.size() < patch_sides.size())
      windows_.insert(windows_.begin(), windows_.front().halved());
    for (const Index side : patch_sides) patches_.emplace_back(side, side);
  }

  const Image& at(size_t level, const Pose& pose) const {
    windows_[level].sample(pose, inner, patches_[level]);
    standardise(patches_[level]);
    return patches_[level];
  }

 private:
  std::vector<Window> windows_;
  std::vector<Image> patches_;
};

}  // namespace
}  // namespace vision

using namespace vision;

struct Tracker::State {
  Pose pose;
  double first_side;
  std::vector<Reference> references = {};
};

template <class T>
Tracker::Tracker(View<const T> image, Box face) : state_(new State{Pose(face), face.width}) {
  check_shape(image, "image");
  check_face(face);
  const Patches patches(image, state_->pose);
  for (size_t level = 0; level < patch_sides.size(); ++level)
    state_->references.emplace_back(patches.at(level, state_->pose),
                                    Reference::similarity_gain_and_offset);
}

Tracker::Tracker(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

template <class T>
bool Tracker::follow(View<const T> image, const Box* hint) {
  check_shape(image, "image");
  if (hint) check_face(*hint);
  Pose pose = hint ? Pose(*hint) : state_->pose;
  const Patches patches(image, pose);
  double correlation = 0;
  for (size_t level = 0; level < patch_sides.size(); ++level) {
    const Reference& reference = state_->references[level];
    const double side = double(patch_sides[level]);
    Light light;
    for (int step = 0; step < max_steps; ++step) {
      const Image& patch = patches.at(level, pose);
      const Correction c = reference.step(patch, light);
      const Point shift(c.x, c.y), stretch(c.zoom, c.turn);
      pose.centre += pose.side * shift * (inner.width / side);
      if (level > 0) pose.side *= 1.0 + stretch;  // The coarsest patch says too little about it.
      const double zoom = std::abs(pose.side) / state_->first_side;
      if (!(zoom < max_zoom && zoom > 1 / max_zoom && std::abs(std::arg(pose.side)) < max_tilt &&
            std::abs(shift) < side))
        return false;
      const double moved = std::abs(shift) + (level > 0) * std::abs(stretch) * side / 2;
      if ((step > 0 && moved < precision * (patch_sides.back() / side)) || step + 1 == max_steps) {
        correlation = reference.correlation(patch);
        break;
      }
    }
  }
  if (correlation >= min_correlation) state_->pose = pose;
  return correlation >= min_correlation;
}

template <class T>
void Tracker::crop(View<const T> image, Box part, View<T> result, Levels levels) const {
  check_shape(image, "image");
  check_shape(result, "result");
  check_box(part, 1e-3, 4, "part");
  check(levels);
  const double spacing = std::min(part.width / result.cols, part.height / result.rows);
  const Window window(image, state_->pose, part, spacing);
  const Image upright(result.rows, result.cols);
  window.sample(state_->pose, part, upright);
  resample<float>(upright.view(), result, 1, {levels.gain / window.unit(), levels.offset});
}

#define PYNMF_INSTANTIATE(T)                                \
  template Tracker::Tracker(View<const T>, Box);            \
  template bool Tracker::follow(View<const T>, const Box*); \
  template void Tracker::crop(View<const T>, Box, View<T>, Levels) const;
PYNMF_INSTANTIATE(std::uint8_t)
PYNMF_INSTANTIATE(std::uint16_t)
PYNMF_INSTANTIATE(float)
PYNMF_INSTANTIATE(double)

}  // namespace pynmf
