// A tile of samples goes through both products while it is in cache, with a sample in each lane.
#include "margin/classify.hpp"

#include "linalg/tiles.hpp"
#include "margin/arrays.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::margin {
namespace {

constexpr Index width = tile_width<double>;
constexpr Index band = 128;  // Columns of x that are packed at a time.

// Adds (x projection)' to a tile, for at most `width` samples.
template <class T>
void add_features(View<const T> x, View<const double> projection, double* room, double* tile) {
  const auto& products = kernels<TileKernels<double>>();
  const Index rank = projection.cols;
  for (Index first = 0; first < x.cols; first += band) {
    const Index size = std::min(band, x.cols - first);
    const View<const double> part = projection.block(first, 0, size, rank);
    if (x.rows > 3) {
      kernels<PackKernels<T, double>>().pack(x.block(0, first, x.rows, size).transposed(), 1, room);
      products.multiply(part.transposed(), room, tile, true);
      continue;
    }
    for (Index i = 0; i < x.rows; ++i) {  // So few would leave most lanes empty.
      read_row(x, i, first, size, room);
      products.combine(room, part, room + band);
      for (Index k = 0; k < rank; ++k) tile[k * width + i] += room[band + k];
    }
  }
}

void fill_rows(double* tile, std::span<const double> values) {
  for (const double value : values) tile = std::fill_n(tile, width, value);
}

}  // namespace

void classify(const Data& x, const Classifier& model, const Answers& answers,
              const Execution& execution) {
  const Index n = rows_of(x), m = cols_of(x);
  const Index rank = model.projection.cols, classes = model.weights.rows;
  require_that(m > 0 && rank > 0 && classes > 0 && std::ssize(model.mean) == m &&
                   model.projection.rows == m && model.weights.cols == rank &&
                   std::ssize(model.intercepts) == classes,
               "the shapes of x, mean, projection, weights and intercepts do not fit each other");
  const auto& products = kernels<TileKernels<double>>();
  const auto unpack = kernels<PackKernels<double, double>>().unpack;
  std::vector<double> offsets(rank);
  products.combine(model.mean.data(), model.projection, offsets.data());
  for (double& offset : offsets) offset = -offset;

  const Index height = width * ceil_div(1 << 10, m), tasks = ceil_div(n, height);
  const int threads = team_size(execution, tasks, 2.0 * n * (rank + 8) * (m + classes));
  const Index size = (2 * rank + classes + band) * width;
  const Buffer<double> scratch(threads * size);
  parallel_for(execution, tasks, threads, [&](Index task, int thread) {
    double *const features = &scratch[thread * size], *const scores = features + rank * width;
    for (Index row = task * height; row < std::min(n, (task + 1) * height); row += width) {
      const Index count = std::min(width, n - row);
      fill_rows(features, offsets);
      const auto add = [&](auto all) {
        add_features(all.block(row, 0, count, m), model.projection, scores + classes * width,
                     features);
      };
      std::visit(add, x);
      if (answers.features.data)
        unpack(features, answers.features.block(row, 0, count, rank).transposed());
      if (!answers.scores.data && !answers.winners) continue;
      fill_rows(scores, model.intercepts);
      products.multiply(model.weights, features, scores, true);
      if (answers.scores.data)
        unpack(scores, answers.scores.block(row, 0, count, classes).transposed());
      if (answers.winners)
        kernels<MarginKernels>().winners(scores, classes, count, answers.winners + row);
    }
  });
}

}  // namespace pynmf::margin
