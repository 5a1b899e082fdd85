#include "vision/registration.hpp"

namespace pynmf::vision {
namespace {

// Residuals beyond this many times the noise count as change, and hardly pull.
constexpr double outlier_scale = 4;
// The weights shrink the root mean square of normal residuals by about this factor.
constexpr double weighted_share = 0.9;

using Unknowns = std::array<double, NormalEquations::max_unknowns>;

// By LDL' decomposition. `ridge` keeps a blank or striped image from moving along its stripes.
Unknowns solve(NormalEquations& sums, int n, double ridge) {
  auto& a = sums.matrix;
  Unknowns x{};
  for (int p = 0; p < n; ++p) {
    a[p][p] += 1e-4 * a[p][p] + ridge;
    x[p] = sums.right[p];
    for (int q = 0; q <= p; ++q) {
      for (int k = 0; k < q; ++k) a[p][q] -= a[p][k] * a[q][k] * a[k][k];
      if (q == p) break;
      a[p][q] /= a[q][q];
      x[p] -= a[p][q] * x[q];
    }
    if (!(a[p][p] > 0)) return {};
  }
  for (int p = n - 1; p >= 0; --p) {
    x[p] /= a[p][p];
    for (int q = p + 1; q < n; ++q) x[p] -= a[q][p] * x[q];
  }
  return x;
}

}  // namespace

Pyramid::Pyramid(Index rows, Index cols, Index min_side) {
  do {
    images_.emplace_back(rows, cols);
    rows /= 2;
    cols /= 2;
  } while (std::min(rows, cols) >= min_side);
}

void Pyramid::rebuild() {
  for (int level = 1; level < levels(); ++level)
    kernels<ImageKernels>().halve(images_[level - 1].view(), images_[level].view());
}

Reference::Reference(const Image& image, Model model)
    : unknowns_(model), size_(image.size()), basis_(unknowns_ * size_) {
  std::fill_n(basis_.data(), basis_.size(), 0.f);
  const View<float> v = image.view();
  double squares = 0;
  for (Index i = 0; i < v.rows; ++i) {
    const Index up = std::max<Index>(i - 1, 0), down = std::min(i + 1, v.rows - 1);
    for (Index j = 0; j < v.cols; ++j) {
      const Index left = std::max<Index>(j - 1, 0), right = std::min(j + 1, v.cols - 1);
      const float dx = (v(i, right) - v(i, left)) / 2, dy = (v(down, j) - v(up, j)) / 2;
      const float x = j - (v.cols - 1) / 2.f, y = i - (v.rows - 1) / 2.f;
      const float values[] = {v(i, j), dx, dy, x * dx + y * dy, x * dy - y * dx, 1};
      for (int p = 0; p < unknowns_; ++p) basis_[p * size_ + i * v.row_stride + j] = values[p];
      squares += v(i, j) * v(i, j);
    }
  }
  brightness_ = std::sqrt(squares / double(v.rows * v.cols));
}

Correction Reference::step(const Image& image, Light& light) const {
  if (brightness_ < 1e-12) return {};
  // The first step has no measure of the noise, and is close to plain least squares.
  const double scale = light.noise > 0 ? outlier_scale * light.noise : brightness_;
  NormalEquations sums;
  kernels<ImageKernels>().regress(image.data(), basis_.data(), unknowns_, size_, float(light.gain),
                                  float(light.offset), float(scale), sums);
  if (!(sums.weight > 0)) return {};
  const double variance = sums.squares / sums.weight;
  const Unknowns x = solve(sums, unknowns_, 4 * variance + 1e-6 * brightness_ * brightness_);
  light.gain = std::clamp(light.gain + x[0], 0.1, 10.0);
  light.offset += x[5];
  // What the step explains is not noise.
  double explained = 0;
  for (int p = 0; p < unknowns_; ++p) explained += x[p] * sums.right[p] / sums.weight;
  light.noise = std::max(std::sqrt(std::max(variance - explained, variance / 4)) / weighted_share,
                         0.005 * brightness_);
  return {-x[1] / light.gain, -x[2] / light.gain, -x[3] / light.gain, -x[4] / light.gain};
}

double Reference::correlation(const Image& image) const {
  double product = 0, squares = 0;
  for (Index i = 0; i < image.rows(); ++i)
    for (Index at = i * image.stride(); at < i * image.stride() + image.cols(); ++at) {
      product += image.data()[at] * basis_[at];
      squares += image.data()[at] * image.data()[at];
    }
  const double norms = brightness_ * std::sqrt(squares * double(image.rows() * image.cols()));
  return norms > 0 ? product / norms : 0;
}

double Reference::detail_correlation(const Image& image) const {
  const View<float> v = image.view();
  double product = 0, own = 0, other = 0;
  for (Index i = 1; i + 1 < v.rows; ++i)
    for (Index j = 1; j + 1 < v.cols; ++j) {
      const Index at = i * v.row_stride + j;
      const float x = basis_[size_ + at], y = basis_[2 * size_ + at];
      const float dx = v(i, j + 1) - v(i, j - 1), dy = v(i + 1, j) - v(i - 1, j);
      product += x * dx + y * dy;
      own += x * x + y * y;
      other += dx * dx + dy * dy;
    }
  return own * other > 0 ? product / std::sqrt(own * other) : 0;
}

}  // namespace pynmf::vision
