// Factorises and aligns two clips of a moving spot, in memory that the program owns.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <pynmf/pynmf.hpp>
#include <vector>

using pynmf::Index;

constexpr Index pixels = 200, channels = 3;

// Interleaved RGB frames. The spot's place is the share of the clip gone by, to the power `pace`.
std::vector<float> film(Index frames, double pace) {
  std::vector<float> rgb(frames * pixels * channels);
  for (Index t = 0; t < frames; ++t)
    for (Index p = 0; p < pixels; ++p) {
      const double away = double(p) / pixels - std::pow(t / (frames - 1.0), pace);
      rgb[(t * pixels + p) * channels + 1] = float(std::exp(-15 * away * away));
    }
  return rgb;
}

// The green channel, without a copy: data, rows, columns, and the strides between them.
pynmf::View<const float> green(const std::vector<float>& rgb) {
  return {&rgb[1], Index(rgb.size()) / (pixels * channels), pixels, pixels * channels, channels};
}

// The Laplacian of the graph that joins each frame to those within two of it.
pynmf::Precision nearby_frames(Index frames) {
  std::vector<Index> starts{0}, neighbors;
  for (Index t = 0; t < frames; ++t) {
    for (Index s = std::max<Index>(0, t - 2); s < std::min(frames, t + 3); ++s)
      if (s != t) neighbors.push_back(s);
    starts.push_back(Index(neighbors.size()));
  }
  return pynmf::Precision::laplacian(starts, neighbors, std::vector<double>(neighbors.size(), 1));
}

int main() {
  const std::vector<float> first = film(60, 1), second = film(80, 2);
  const auto a = green(first), b = green(second);
  const pynmf::BuildInfo info = pynmf::build_info();
  std::printf("pynmf %s on %s\n", info.version.c_str(), info.isa.c_str());

  bool right = true;
  const auto report = [&](const char* what, double error, double limit) {
    std::printf("%-12s error %.3f\n", what, error);
    right = right && error < limit;
  };

  const auto fit = [&](const char* name, pynmf::Penalty penalty) {
    const pynmf::Factorization result = pynmf::factorize(a, {.rank = 8, .penalty = penalty});
    const double error =
        pynmf::reconstruction_error(a, result.coefficients.view(), result.basis.view());
    report(name, error / std::sqrt(a.rows * a.cols), 0.03);
  };
  fit("NMF", {});
  fit("SFNMF", {.precision = pynmf::Precision::autoregressive(a.rows), .weight = 0.3});
  fit("GNMF", {.precision = nearby_frames(a.rows), .weight = 0.1});

  // How far apart the spot is, on average, in the frames that a path matches.
  const auto mismatch = [&](const pynmf::WarpPath& path) {
    double sum = 0;
    for (const auto& [i, j] : path)
      sum += std::abs(i / (a.rows - 1.0) - std::pow(j / (b.rows - 1.0), 2));
    return sum / path.size();
  };
  const pynmf::DtwResult warp = pynmf::dtw(a, b, {.radius = 20});
  report("DTW", mismatch(warp.path), 0.01);
  const auto joint = pynmf::factorize_warped(a, b, warp.path, {.rank = 8});
  report("time-warped", mismatch(joint.path), 0.015);

  // The hook is polled often, on this thread. With tol = 0 nothing else would end the fit.
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::milliseconds(20);
  try {
    pynmf::factorize(a, {.rank = 8, .tol = 0}, 1'000'000'000,
                     {.threads = 2, .cancel = [&] { return Clock::now() > deadline; }});
    right = false;
  } catch (const pynmf::Cancelled&) {
    std::puts("cancelled at the deadline");
  }
  return right ? 0 : 1;
}
