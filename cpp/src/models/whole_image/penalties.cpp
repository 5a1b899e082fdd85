#include "models/whole_image/penalties.hpp"

#include <algorithm>

#include "linalg/dense.hpp"
#include "models/whole_image/arrays.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// out_i = weight * sum_j |i - j| mass_j. Each step along the line adds the mass behind it.
void distance_sums(const double* mass, Index size, double weight, double* out) {
  double behind = 0, sum = 0;
  for (Index i = 0; i < size; ++i) {
    out[i] = sum += behind;
    behind += weight * mass[i];
  }
  behind = sum = 0;
  for (Index i = size; i-- > 0;) {
    out[i] += sum += behind;
    behind += weight * mass[i];
  }
}

// The city-block distance splits by axis, so E h needs only the row and column sums of h.
Matrix disperse(const Matrix& images, Index width, double weight, const Execution& execution) {
  const Index height = images.cols() / width;
  const auto mean_distance = [](double size) { return (size * size - 1) / (3 * size); };
  const double row_sum = images.cols() * (mean_distance(height) + mean_distance(width));
  weight = row_sum > 0 ? weight / row_sum : 0;
  Matrix out(images.rows(), images.cols());
  const int threads = team_size(execution, images.rows(), 30.0 * images.size());
  const Index size = height + width;
  const Buffer<double> scratch(threads * 2 * size);
  parallel_for(execution, images.rows(), threads, [&](Index k, int thread) {
    const auto& kernel = kernels<MarginKernels>();
    double *const sums = &scratch[thread * 2 * size], *const distances = sums + size;
    kernel.line_sums({images.row(k), height, width}, sums, sums + height);
    distance_sums(sums, height, weight, distances);
    distance_sums(sums + height, width, weight, distances + height);
    kernel.outer_sum(distances, distances + height, {out.row(k), height, width});
  });
  return out;
}

void require_width(Index width, Index pixels) {
  require_that(width > 0 && pixels % width == 0, "image_width must divide the number of pixels");
}

// (diag(degrees) - T'T) / mean degree, where the degrees are the row sums of T'T.
margin::Quadratic loadings_laplacian(const Matrix& loadings) {
  const Matrix by_pixel = margin::transpose(loadings), ones(1, loadings.cols(), 1);
  Matrix degrees =
      multiply(multiply(ones.view(), by_pixel.view(), {1}).view(), loadings.view(), {1});
  const double mean = margin::inner(degrees, ones) / ones.size();
  const double unit = mean > 1e-100 ? 1 / mean : 0;
  return [=](const Matrix& basis, double weight, const Execution& execution) {
    const Matrix factors = multiply(loadings.view(), basis.view().transposed(), execution);
    Matrix out = multiply(factors.view().transposed(), loadings.view(), execution);
    for (Index k = 0; k < out.rows(); ++k)
      for (Index p = 0; p < out.cols(); ++p)
        out(k, p) = weight * unit * (degrees(0, p) * basis(k, p) - out(k, p));
    return out;
  };
}

}  // namespace

Matrix dispersion_product(View<const double> images, Index image_width) {
  require_width(image_width, images.cols);
  margin::require_moderate(images, "images");
  return disperse(Matrix(images), image_width, 1, {1});
}

namespace margin {

Quadratic spatial_penalty(const WholeImageModel& model, Index pixels) {
  require_weight(model.spatial, "spatial");
  if (model.spatial == 0) return {};
  if (!model.loadings.empty()) {
    require_that(model.loadings.cols() == pixels, "loadings must have a column for each pixel");
    require_moderate(model.loadings.view(), "loadings");
    return loadings_laplacian(model.loadings);
  }
  require_width(model.image_width, pixels);
  require_that(
      !model.signed_basis,
      "the dispersion penalty needs a nonnegative basis; set spatial to 0 for a signed one");
  return
      [width = model.image_width](const Matrix& basis, double weight, const Execution& execution) {
        return disperse(basis, width, weight, execution);
      };
}

Quadratic graph_penalty(const WholeImageModel& model, Index samples) {
  require_weight(model.smoothness, "smoothness");
  if (model.smoothness == 0) return {};
  require_that(model.graph.size() == samples, "graph must have a row for each sample");
  return [graph = model.graph](const Matrix& codes, double weight, const Execution& execution) {
    Matrix out(codes.rows(), codes.cols()), negative = out;
    const int threads = team_size(execution, codes.rows(), 500.0 * codes.size());
    parallel_for(execution, codes.rows(), threads,
                 [&](Index k, int) { graph.multiply(codes.row(k), out.row(k), negative.row(k)); });
    blend(weight, out, -weight, negative);
    return out;
  };
}

}  // namespace margin
}  // namespace pynmf
