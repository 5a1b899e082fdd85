#include "margin/penalties.hpp"

#include <algorithm>

#include "linalg/dense.hpp"
#include "margin/arrays.hpp"

namespace pynmf {
namespace {

// out_i = weight * sum_j |i - j| mass_j. Each step along the line adds the mass behind it.
void distance_sums(const std::vector<double>& mass, double weight, std::vector<double>& out) {
  const Index size = std::ssize(mass);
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
Matrix disperse(const Matrix& images, Index width) {
  const Index height = images.cols() / width;
  const auto mean_distance = [](double size) { return (size * size - 1) / (3 * size); };
  const double row_sum = images.cols() * (mean_distance(height) + mean_distance(width));
  const double weight = row_sum > 0 ? 1 / row_sum : 0;
  std::vector<double> rows(height), columns(width), down(height), across(width);
  Matrix out(images.rows(), images.cols());
  for (Index k = 0; k < images.rows(); ++k) {
    std::ranges::fill(columns, 0);
    for (Index y = 0; y < height; ++y) {
      const double* const line = images.row(k) + y * width;
      double sum = 0;
      for (Index x = 0; x < width; ++x) sum += line[x], columns[x] += line[x];
      rows[y] = sum;
    }
    distance_sums(rows, weight, down);
    distance_sums(columns, weight, across);
    for (Index y = 0; y < height; ++y) {
      double* const line = out.row(k) + y * width;
      for (Index x = 0; x < width; ++x) line[x] = down[y] + across[x];
    }
  }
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
  const double weight = mean > 1e-100 ? 1 / mean : 0;
  return [=](const Matrix& basis, const Execution& execution) {
    const Matrix factors = multiply(loadings.view(), basis.view().transposed(), execution);
    Matrix out = multiply(factors.view().transposed(), loadings.view(), execution);
    for (Index k = 0; k < out.rows(); ++k)
      for (Index p = 0; p < out.cols(); ++p)
        out(k, p) = weight * (degrees(0, p) * basis(k, p) - out(k, p));
    return out;
  };
}

}  // namespace

Matrix dispersion_product(View<const double> images, Index image_width) {
  require_width(image_width, images.cols);
  margin::require_moderate(images, "images");
  return disperse(Matrix(images), image_width);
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
  return [width = model.image_width](const Matrix& basis, const Execution&) {
    return disperse(basis, width);
  };
}

Quadratic graph_penalty(const WholeImageModel& model, Index samples) {
  require_weight(model.smoothness, "smoothness");
  if (model.smoothness == 0) return {};
  require_that(model.graph.size() == samples, "graph must have a row for each sample");
  return [graph = model.graph](const Matrix& codes, const Execution&) {
    Matrix out(codes.rows(), codes.cols()), negative = out;
    for (Index k = 0; k < codes.rows(); ++k)
      graph.multiply(codes.row(k), out.row(k), negative.row(k));
    blend(1, out, -1, negative);
    return out;
  };
}

}  // namespace margin
}  // namespace pynmf
