#include "pynmf/repair.hpp"

#include <algorithm>

#include "linalg/dense.hpp"
#include "models/whole_image/arrays.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

static_assert(AppearanceModel::max_rank == repair_rank);
constexpr double most_doubt = 0.5;

Buffer<float> zeros(Index size) {
  Buffer<float> buffer(size);
  std::fill_n(buffer.data(), size, 0.0f);
  return buffer;
}

void check(const AppearanceModel& model) {
  const Index rank = model.basis.rows, pixels = model.basis.cols;
  require_that(rank > 0 && rank <= repair_rank && pixels > 0 && pixels <= (1 << 28),
               "basis must have 1 to 32 rows, and 1 to 2^28 columns");
  require_that(model.image_width > 0 && pixels % model.image_width == 0,
               "image_width must divide the number of pixels");
  require_that(model.radius >= 0 && model.radius <= model.image_width,
               "radius must be from 0 to image_width");
  require_that(margin::checked_peak(model.basis, "basis") <= 1.001, "basis must be orthonormal");
  const auto within = [](double low, double high) {
    return [=](double value) { return low <= value && value <= high; };
  };
  require_that(std::ssize(model.precisions) == rank &&
                   std::ranges::all_of(model.precisions, within(0, 1e20)),
               "precisions must hold a number from 0 to 1e20 for each row of basis");
  require_that(
      std::ssize(model.noise) == pixels && std::ranges::all_of(model.noise, within(1e-20, 1)),
      "noise must hold a number from 1e-20 to 1 for each pixel");
}

// Owns the arrays of a RepairPlan, and moves images into its layout and back.
class Repairer {
 public:
  Repairer(const AppearanceModel& model, const Execution& execution)
      : width_(model.image_width),
        height_(model.basis.cols / width_),
        stride_(width_ + model.radius),
        least_doubt_(model.least_doubt) {
    const Index radius = model.radius, stride = stride_;
    const Index size = ceil_div(height_ * stride, 64) * 64;
    by_component_ = zeros(repair_rank * size), by_pixel_ = Buffer<float>(repair_rank * size);
    gram_ = zeros(repair_rank * repair_rank), pooling_ = zeros(size),
    squared_scales_ = zeros(repair_rank);
    const auto span = [&](Index at, Index length) {
      return std::min(at + radius, length - 1) - std::max<Index>(at - radius, 0) + 1;
    };
    for (const double noise : model.noise) {
      deviations_.push_back(std::sqrt(noise));
      reciprocals_.push_back(1 / deviations_.back());
    }
    for (Index y = 0; y < height_; ++y)
      for (Index x = 0; x < width_; ++x)
        pooling_[y * stride + x] = 1.0f / float(span(y, height_) * span(x, width_));
    std::vector<double> component(model.basis.cols);
    for (Index k = 0; k < model.basis.rows; ++k) {
      for (Index p = 0; p < model.basis.cols; ++p)
        component[p] = model.basis(k, p) * reciprocals_[p];
      const double diagonal =
          model.precisions[k] +
          kernels<MarginKernels>().inner(component.data(), component.data(), model.basis.cols);
      const double scale = diagonal > 1e-6 ? 1 / std::sqrt(diagonal) : 0;
      squared_scales_[k] = float(scale * scale);
      float* const padded = &by_component_[k * size];
      for_each_pixel([&](Index p, Index at) { padded[at] = float(scale * component[p]); });
    }
    for (Index p = 0; p < size; ++p)
      for (Index k = 0; k < repair_rank; ++k)
        by_pixel_[p * repair_rank + k] = by_component_[k * size + p];
    multiply<float>({by_component_.data(), repair_rank, size},
                    {by_pixel_.data(), size, repair_rank}, {gram_.data(), repair_rank, repair_rank},
                    execution);
    for (Index k = 0; k < model.basis.rows; ++k)
      gram_[k * repair_rank + k] += float(model.precisions[k] * squared_scales_[k]);
    plan_ = {size,
             stride,
             radius,
             by_component_.data(),
             by_pixel_.data(),
             gram_.data(),
             squared_scales_.data(),
             pooling_.data()};
  }

  struct Scratch {
    Buffer<float> image, fit, doubt, work;
    Buffer<int> doubted;
  };

  Scratch scratch() const {
    const Index size = plan_.size;
    return {zeros(size), zeros(size), zeros(size), zeros(repair_work_size(plan_)),
            Buffer<int>(size)};
  }

  // In place, on contiguous pixels. Returns the doubt.
  double repair(double* image, Scratch& scratch) const {
    const Index pixels = height_ * width_;
    const double peak = margin::checked_peak<double>({image, 1, pixels}, "images");
    if (peak < 1e-290 || peak > 1e290) return 0;
    const double unit = 1 / peak;
    for_each_pixel(
        [&](Index p, Index at) { scratch.image[at] = float(image[p] * unit * reciprocals_[p]); });
    const double doubt = kernels<RepairKernels>().weigh(
                             plan_, scratch.image.data(), scratch.fit.data(), scratch.doubt.data(),
                             scratch.work.data(), scratch.doubted.data()) /
                         double(pixels);
    if (!(doubt >= least_doubt_ && doubt <= most_doubt)) return doubt;
    for_each_pixel([&](Index p, Index at) {
      image[p] += scratch.doubt[at] * (scratch.fit[at] * deviations_[p] * peak - image[p]);
    });
    return doubt;
  }

 private:
  // body(index in the image, index in the padded image)
  template <class Body>
  void for_each_pixel(const Body& body) const {
    for (Index y = 0; y < height_; ++y)
      for (Index x = 0; x < width_; ++x) body(y * width_ + x, y * stride_ + x);
  }

  Index width_, height_, stride_;
  double least_doubt_;
  std::vector<double> deviations_, reciprocals_;
  Buffer<float> by_component_, by_pixel_, gram_, squared_scales_, pooling_;
  RepairPlan plan_;
};

}  // namespace

std::vector<double> repair_occlusions(const Data& images, const AppearanceModel& model,
                                      View<double> out, const Execution& execution) {
  check(model);
  const Index count = margin::rows_of(images), pixels = margin::cols_of(images);
  require_that(pixels == model.basis.cols, "images must have a column for each column of basis");
  require_that(out.rows == count && out.cols == pixels && out.col_stride == 1,
               "out must have the shape of images, and contiguous rows");
  const Repairer repairer(model, execution);
  const int threads = team_size(execution, count, 2000.0 * count * pixels);
  std::vector<Repairer::Scratch> scratch;
  for (int thread = 0; thread < threads; ++thread) scratch.push_back(repairer.scratch());
  std::vector<double> doubts(count);
  parallel_for(execution, count, threads, [&](Index i, int thread) {
    const FlushSubnormals flush;
    double* const image = &out(i, 0);
    margin::read_row(images, i, 0, pixels, image);
    doubts[i] = repairer.repair(image, scratch[thread]);
  });
  return doubts;
}

}  // namespace pynmf
