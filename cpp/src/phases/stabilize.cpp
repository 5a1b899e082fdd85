#include <optional>

#include "runtime/check.hpp"
#include "runtime/parallel.hpp"
#include "vision/registration.hpp"

namespace pynmf {
namespace vision {
namespace {

constexpr double fitted_pixels = 128 * 128;  // Larger frames are fitted at this size.
constexpr double pixel_flops = 200;  // The cost of a fitted pixel, in operations of a product.
constexpr double median_flops = 40;  // The same for a value in a median.
constexpr Index coarsest_side = 12;
constexpr int max_steps = 8;        // At each level.
constexpr double precision = 0.04;  // A smaller step is the last: in pixels, or tenths of the gain.

struct Motion {
  double x = 0, y = 0;
  Light light;
};

// An image, and room for its shifted copy.
struct Shifter {
  Image shifted;
  Buffer<float> row;

  Shifter(Index rows, Index cols) : shifted(rows, cols), row(shifted.stride() + 4) {}

  const Image& operator()(const Image& image, double x, double y) {
    kernels<ImageKernels>().shift(image.view(), float(x), float(y), shifted.view(), row.data());
    return shifted;
  }
};

// One thread's memory for fitting frames.
struct Fitter {
  Pyramid frame;
  std::vector<Shifter> shifters;

  Fitter(Index rows, Index cols) : frame(rows, cols, coarsest_side) {
    for (int level = 0; level < frame.levels(); ++level)
      shifters.emplace_back(frame[level].rows(), frame[level].cols());
  }

  // Matches frame[0] to the references, coarse to fine.
  Motion fit(const std::vector<Reference>& references) {
    frame.rebuild();
    Motion motion;
    for (int level = frame.levels() - 1; level >= 0; --level) {
      const Image& image = frame[level];
      motion.x *= 2;
      motion.y *= 2;
      motion.light.noise *= 2;  // Halving had averaged it.
      for (int step = 0; step < max_steps; ++step) {
        const double gain = motion.light.gain;
        const Correction c =
            references[level].step(shifters[level](image, motion.x, motion.y), motion.light);
        motion.x = std::clamp(motion.x + c.x, -image.cols() / 3.0, image.cols() / 3.0);
        motion.y = std::clamp(motion.y + c.y, -image.rows() / 3.0, image.rows() / 3.0);
        const double moved = std::hypot(c.x, c.y) + 10 * std::abs(motion.light.gain / gain - 1);
        if (moved < (level ? 10 * precision : precision) &&
            (step > 0 || level + 1 < frame.levels()))
          break;
      }
    }
    return motion;
  }
};

std::vector<Reference> references_of(Pyramid& pyramid) {
  pyramid.rebuild();
  std::vector<Reference> references;
  for (int level = 0; level < pyramid.levels(); ++level)
    references.emplace_back(pyramid[level], Reference::shift_and_gain);
  return references;
}

// The median of frames spread over the clip. Shake blurs it, so it is taken again after they have
// been matched to it.
template <class T>
Pyramid median_frame(Frames<const T> frames, double unit, Index rows, Index cols,
                     const Execution& execution) {
  const auto& kernel = kernels<ImageKernels>();
  const int count = int(std::min<Index>(frames.count, max_median));
  Pyramid median(rows, cols, coarsest_side);
  const Index size = median[0].size();
  const Buffer<float> samples(count * size), matched(count * size);
  const int threads = team_size(execution, count, pixel_flops * count * size);
  parallel_for(execution, count, threads, [&](Index s, int) {
    std::fill_n(&samples[s * size], size, 0.0f);  // For the padding.
    resample(frames[(2 * s + 1) * frames.count / (2 * count)],
             View<float>{&samples[s * size], rows, cols, median[0].stride()}, unit);
  });
  const auto take_median = [&](const Buffer<float>& images) {
    const Index stride = median[0].stride();
    for_each_range(execution, rows, median_flops * count * stride, [&](Index first, Index last) {
      kernel.median(&images[first * stride], size, count, (last - first) * stride,
                    median[0].data() + first * stride);
    });
  };
  take_median(samples);
  std::vector<std::optional<Fitter>> fitters(threads);
  for (int round = 0; round < 2; ++round) {
    const std::vector<Reference> references = references_of(median);
    parallel_for(execution, count, threads, [&](Index s, int thread) {
      if (!fitters[thread]) fitters[thread].emplace(rows, cols);
      Fitter& fitter = *fitters[thread];
      std::copy_n(samples.data() + s * size, size, fitter.frame[0].data());
      const Motion motion = fitter.fit(references);
      float* values = fitter.shifters[0](fitter.frame[0], motion.x, motion.y).data();
      kernel.fill(values, median[0].data(), float(motion.light.gain), size);
      kernels<PixelKernels<float>>().add(values, size, 1 / motion.light.gain, true,
                                         matched.data() + s * size);
    });
    take_median(matched);
  }
  return median;
}

}  // namespace
}  // namespace vision

template <class T>
Matrix stabilize(Frames<const T> frames, Frames<T> result, const Execution& execution) {
  using namespace vision;
  const Index height = frames.first.rows, width = frames.first.cols;
  check_shape(frames.first, "frames");
  require_that(frames.count > 0, "frames must hold at least one frame");
  require_that(
      result.count == frames.count && result.first.rows == height && result.first.cols == width,
      "result must have the shape of frames");
  const int threads =
      team_size(execution, frames.count, pixel_flops * frames.count * height * width);

  std::vector<double> units(frames.count);
  parallel_for(execution, frames.count, std::is_integral_v<T> ? 1 : threads,
               [&](Index t, int) { units[t] = unit_of(frames[t]); });
  const double unit = *std::min_element(units.begin(), units.end());

  const double reduction = std::max(1.0, std::sqrt(double(height * width) / fitted_pixels));
  const Index rows = Index(std::ceil(height / reduction)),
              cols = Index(std::ceil(width / reduction));
  Pyramid median = median_frame(frames, unit, rows, cols, execution);
  const std::vector<Reference> references = references_of(median);
  const Image background(height, width);
  resample<float>(median[0].view(), background.view());

  struct Workspace {
    Fitter fitter;
    Image frame;
    Shifter shifter;
  };
  std::vector<std::optional<Workspace>> workspaces(threads);
  Matrix motions(frames.count, 3);
  parallel_for(execution, frames.count, threads, [&](Index t, int thread) {
    if (!workspaces[thread])
      workspaces[thread] = Workspace{{rows, cols}, {height, width}, {height, width}};
    auto& [fitter, large_frame, shifter] = *workspaces[thread];
    const bool reduced = rows < height || cols < width;
    const Image& frame = reduced ? large_frame : fitter.frame[0];
    resample(frames[t], frame.view(), unit);
    if (reduced) resample<float>(frame.view(), fitter.frame[0].view());
    const Motion motion = fitter.fit(references);
    const double x = motions(t, 0) = motion.x * width / cols;
    const double y = motions(t, 1) = motion.y * height / rows;
    const double gain = motions(t, 2) = motion.light.gain;
    const Image& steady = shifter(frame, x, y);
    kernels<ImageKernels>().fill(steady.data(), background.data(), float(gain), steady.size());
    resample<float>(steady.view(), result[t], 1, {1 / (gain * unit)});
  });
  return motions;
}

template Matrix stabilize(Frames<const std::uint8_t>, Frames<std::uint8_t>, const Execution&);
template Matrix stabilize(Frames<const std::uint16_t>, Frames<std::uint16_t>, const Execution&);
template Matrix stabilize(Frames<const float>, Frames<float>, const Execution&);
template Matrix stabilize(Frames<const double>, Frames<double>, const Execution&);

}  // namespace pynmf
