#include <complex>
#include <optional>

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
constexpr double precision = 0.03;              // Pixels of a patch.
constexpr double max_zoom = 4, max_tilt = 1.2;  // Radians.

// Correlations of the inner face.
constexpr double same_view = 0.8;   // Needs no other evidence, and no new view.
constexpr double recognised = 0.7;  // With some view, to take up a face that was lost.
constexpr double continuous = 0.6;  // With the image before.
constexpr double similar = 0.5;     // With a view that may correct the pose.
constexpr double related = 0.1;     // With the first view. Below it, a hand has led the track off.
constexpr double pull = 0.3;        // The share of a view's correction that is taken in one image.
constexpr double same_person = 0.52;  // Of the gradients. Other people seldom reach it.
constexpr size_t max_views = 48;

// Places the face's square in an image whose pixels have been made square.
struct Pose {
  Point centre;
  Point side;  // Its top edge, from left to right.
  double aspect;

  explicit Pose(Placement face)
      : centre(face.x * face.aspect, face.y),
        side(std::polar(face.side, face.tilt)),
        aspect(face.aspect) {}
  Point in_pixels(Point p) const { return {p.real() / aspect, p.imag()}; }
  Point at(double x, double y) const { return in_pixels(centre + side * Point(x - 0.5, y - 0.5)); }
};

void check_box(Box box, double smallest, double largest, const char* name) {
  for (const double value : {box.x, box.y, box.width, box.height})
    if (!(std::abs(value) <= largest) || std::min(box.width, box.height) < smallest)
      throw std::invalid_argument(std::string(name) + " is empty, too large or not finite");
}

Pose checked_pose(Placement face) {
  check_box({face.x, face.y, face.side, face.side}, 1, 1 << 17, "the face's box");
  require_that(std::abs(face.tilt) < 7 && face.aspect >= 0.125 && face.aspect <= 8,
               "the tilt must be within a turn, and a pixel's aspect from 1/8 to 8");
  return Pose(face);
}

Placement placed(Box face) {
  check_box(face, 1, 1 << 17, "the face's box");
  return {face.x + face.width / 2, face.y + face.height / 2, face.width};
}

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
    const double narrowing = std::max(1.0, reduction / pose.aspect);
    pixels_ = Image(Index(std::ceil(height / reduction)), Index(std::ceil(width / narrowing)));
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
    const Point right = pose.in_pixels(pose.side * dx),
                below = pose.in_pixels(pose.side * Point(0, dy));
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

struct Match {
  Pose pose;
  double correlation = -1;
  double detail = -1;
};

bool is_recognised(const Match& match) {
  return match.correlation >= recognised && match.detail >= same_person;
}

// The face as one image showed it.
class FaceView {
 public:
  FaceView(const Patches& patches, const Pose& pose) {
    for (size_t level = 0; level < patch_sides.size(); ++level)
      references_.emplace_back(patches.at(level, pose), Reference::similarity_gain_and_offset);
  }

  double correlation(size_t level, const Image& patch) const {
    return references_[level].correlation(patch);
  }

  // The pose near `pose` at which the patches look most like this view.
  Match match(const Patches& patches, Pose pose, size_t first_level = 0) const {
    const Pose start = pose;
    double correlation = 0, detail = 0;
    for (size_t level = first_level; level < patch_sides.size(); ++level) {
      const double side = double(patch_sides[level]);
      Light light;
      for (int step = 0; step < max_steps; ++step) {
        const Image& patch = patches.at(level, pose);
        const Correction c = references_[level].step(patch, light);
        const Point shift(c.x, c.y), stretch(c.zoom, c.turn);
        pose.centre += pose.side * shift * (inner.width / side);
        if (level > 0) pose.side *= 1.0 + stretch;  // The coarsest patch says too little about it.
        const double change = std::abs(pose.side / start.side - 1.0);
        if (!(change < 0.7 && std::abs(shift) < side)) return {start};
        const double moved = std::abs(shift) + (level > 0) * std::abs(stretch) * side / 2;
        const bool settled = step > 0 && moved < precision * (patch_sides.back() / side);
        if (settled || step + 1 == max_steps) {
          correlation = references_[level].correlation(patch);
          if (level + 1 == patch_sides.size())
            detail = references_[level].detail_correlation(patch);
          break;
        }
      }
    }
    return {pose, correlation, detail};
  }

 private:
  std::vector<Reference> references_;
};

}  // namespace
}  // namespace vision

using namespace vision;

struct Tracker::State {
  Pose pose;
  Point first_side;
  std::vector<FaceView> views = {};
  std::optional<Patches> before = {};  // The last image, if the face was in it.
  size_t added = 0;                    // Views, after the first.
  bool seen = false;
  double likeness = 1;

  bool follow(Patches patches, const Pose& start, bool hinted) {
    Match found = views[0].match(patches, start);
    double to_first = found.correlation;
    if (found.correlation < same_view || found.detail < same_person) {
      found = before && !hinted ? carried_on(patches, found) : taken_up(patches, found, start);
      to_first = views[0].correlation(2, patches.at(2, found.pose));
    }
    const Point change = found.pose.side / first_side;
    const bool there = found.correlation > 0 && to_first > related && std::abs(change) < max_zoom &&
                       std::abs(change) > 1 / max_zoom && std::abs(std::arg(change)) < max_tilt;
    if (!there) {
      if (!hinted) before.reset();
      return false;
    }
    if (found.correlation < same_view) remember(FaceView(patches, found.pose));
    pose = found.pose;
    likeness = to_first;
    before = std::move(patches);
    return seen = true;
  }

  // The better of `first` and the match to the view that looks most like the patches at `near`.
  Match nearest_view(const Patches& patches, const Match& first, const Pose& near,
                     size_t first_level) const {
    const Image& patch = patches.at(1, near);
    std::vector<double> correlations;
    for (const FaceView& view : views) correlations.push_back(view.correlation(1, patch));
    const auto best = std::max_element(correlations.begin(), correlations.end());
    const Match other = views[best - correlations.begin()].match(patches, near, first_level);
    return other.correlation > first.correlation ? other : first;
  }

  // From the image before, which never jumps, and towards a view, which never drifts.
  Match carried_on(const Patches& patches, const Match& first) const {
    Match step = FaceView(*before, pose).match(patches, pose);
    const bool holds = step.correlation >= continuous && step.detail >= same_person;
    const Match view = nearest_view(patches, first, holds ? step.pose : pose, holds);
    if (!holds) return is_recognised(view) ? view : Match{pose};
    const Match& anchor = first.correlation >= recognised ? first : view;
    if (anchor.correlation >= similar) {
      step.pose.centre += pull * (anchor.pose.centre - step.pose.centre);
      step.pose.side += pull * (anchor.pose.side - step.pose.side);
    }
    return {step.pose, std::max(view.correlation, related)};
  }

  // Until the face has been seen there is only its first view, so less is asked.
  Match taken_up(const Patches& patches, const Match& first, const Pose& start) const {
    const Match view = nearest_view(patches, first, start, 0);
    return (seen ? is_recognised(view) : view.correlation >= similar) ? view : Match{start};
  }

  void remember(FaceView view) {
    if (views.size() < max_views)
      views.push_back(std::move(view));
    else
      views[1 + added % (max_views - 1)] = std::move(view);
    ++added;
  }
};

template <class T>
Tracker::Tracker(View<const T> image, Placement face) {
  check_shape(image, "image");
  const Pose pose = checked_pose(face);
  state_.reset(new State{pose, pose.side});
  state_->views.emplace_back(Patches(image, pose), pose);
}

template <class T>
Tracker::Tracker(View<const T> image, Box face) : Tracker(image, placed(face)) {}

Tracker::Tracker(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

template <class T>
bool Tracker::follow(View<const T> image, const Box* hint) {
  if (hint) return follow(image, placed(*hint));
  check_shape(image, "image");
  return state_->follow(Patches(image, state_->pose), state_->pose, false);
}

template <class T>
bool Tracker::follow(View<const T> image, Placement hint) {
  check_shape(image, "image");
  const Pose pose = checked_pose(hint);
  return state_->follow(Patches(image, pose), pose, true);
}

Placement Tracker::placement() const {
  const Pose& pose = state_->pose;
  const Point centre = pose.in_pixels(pose.centre);
  return {centre.real(), centre.imag(), std::abs(pose.side), std::arg(pose.side), pose.aspect};
}

double Tracker::likeness() const { return state_->likeness; }

template <class T>
void Tracker::crop(View<const T> image, Box part, View<T> result, Levels levels) const {
  pynmf::crop(image, placement(), part, result, levels);
}

template <class T>
void crop(View<const T> image, Placement face, Box part, View<T> result, Levels levels) {
  const Pose pose = checked_pose(face);
  check_shape(image, "image");
  check_shape(result, "result");
  check_box(part, 1e-3, 4, "part");
  check(levels);
  const double spacing = std::min(part.width / result.cols, part.height / result.rows);
  const Window window(image, pose, part, spacing);
  const Image upright(result.rows, result.cols);
  window.sample(pose, part, upright);
  resample<float>(upright.view(), result, 1, {levels.gain / window.unit(), levels.offset});
}

#define PYNMF_INSTANTIATE(T)                                          \
  template Tracker::Tracker(View<const T>, Box);                      \
  template Tracker::Tracker(View<const T>, Placement);                \
  template bool Tracker::follow(View<const T>, const Box*);           \
  template bool Tracker::follow(View<const T>, Placement);            \
  template void crop(View<const T>, Placement, Box, View<T>, Levels); \
  template void Tracker::crop(View<const T>, Box, View<T>, Levels) const;
PYNMF_INSTANTIATE(std::uint8_t)
PYNMF_INSTANTIATE(std::uint16_t)
PYNMF_INSTANTIATE(float)
PYNMF_INSTANTIATE(double)

}  // namespace pynmf
