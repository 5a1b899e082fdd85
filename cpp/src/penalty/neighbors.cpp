#include "pynmf/neighbors.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <tuple>
#include <utility>

#include "penalty/neighbor_kernels.hpp"
#include "runtime/check.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// The dot products of rows, measured from a typical row: |a|^2 + |b|^2 - 2ab would cancel on data
// that lies far from zero. A product does not depend on the bands that it is taken in.
template <class Input, class T = RealOf<Input>>
class RowProducts {
  static constexpr Index width = tile_width<T>, panel = 8 * width, few_columns = 256;

 public:
  static constexpr Index tallest = 128;  // Of a band.

  // What one thread works in.
  struct Room {
    Buffer<T> own{tallest * panel}, others{tallest * panel}, products{tallest * tallest};
    Matrix sums{tallest, tallest};
    Index own_row = -1;
  };

  RowProducts(View<const Input> x, double scale)
      : x_(x), scale_(T(scale)), centre_(ceil_div(x.cols, width) * width), ones_(width, 1) {
    for (Index j = 0; j < x.cols; ++j) {
      const Input a = x(0, j), b = x(x.rows / 2, j), c = x(x.rows - 1, j);
      centre_[j] = scale_ * T(std::clamp(c, std::min(a, b), std::max(a, b)));
    }
    if (x.cols <= few_columns) centred_ = Buffer<T>(x.rows * x.cols);
  }

  // Adds the squared norms of a band, as it is and centred. Call it for all before multiply().
  void measure(Index row, Index height, double* plain, double* centred, Room& room) const {
    for (Index col = 0; col < x_.cols; col += panel) {
      const Tiles<T> tiles = pack(row, height, col, room.own.data(), plain);
      kernels<TileKernels<T>>().add_squared_norms(tiles, centred);
      if (centred_.size()) kernels<PackKernels<T, T>>().unpack(tiles.data, band(row, height));
    }
  }

  // Tiles with a row for each of the other band's, and a column for each of the own band's.
  T* multiply(Index own, Index own_height, Index other, Index other_height, Room& room) const {
    const auto& products = kernels<TileKernels<T>>();
    if (centred_.size()) {  // Short rows would leave most of a vector empty.
      if (std::exchange(room.own_row, own) != own)
        kernels<PackKernels<T, T>>().pack(band(own, own_height).transposed(), 1, room.own.data());
      for (Index first = 0; first < own_height; first += width)
        products.multiply(band(other, other_height), &room.own[first * x_.cols],
                          &room.products[first * other_height], false);
    } else {
      const View<double> sums = room.sums.view().block(0, 0, other_height, own_height);
      std::fill_n(sums.data, other_height * tallest, 0);
      for (Index col = 0; col < x_.cols; col += panel) {
        const Tiles<T> a = pack(own, own_height, col, room.own.data());
        const Tiles<T> b = own == other ? a : pack(other, other_height, col, room.others.data());
        products.dot(b, a, sums, own == other, {});
      }
      kernels<PackKernels<double, T>>().pack(sums, 1, room.products.data());
    }
    return room.products.data();
  }

 private:
  View<T> band(Index row, Index height) const {
    return {&centred_[row * x_.cols], height, x_.cols};
  }

  Tiles<T> pack(Index row, Index height, Index col, T* out, double* plain_norms = nullptr) const {
    const Index cols = std::min(panel, x_.cols - col);
    const Tiles<T> tiles{out, height, ceil_div(cols, width)};
    kernels<PackKernels<Input, T>>().pack(x_.block(row, col, height, cols), scale_, out);
    if (plain_norms) kernels<TileKernels<T>>().add_squared_norms(tiles, plain_norms);
    for (Index first = 0; first < cols; first += width)
      kernels<TileKernels<T>>().add_scaled(-1, &centre_[col + first],
                                           {ones_.data(), height, width, 0}, out + first * height);
    return tiles;
  }

  View<const Input> x_;
  T scale_;
  std::vector<T> centre_, ones_;
  Buffer<T> centred_;  // All of X, if its rows are short.
};

// Offers a row a neighbour. Ties go by index, so the order of the offers does not matter.
void offer(NearestRows& found, Index count, Index row, std::pair<double, Index> entry) {
  double* const best = &found.squared_distances[row * count];
  Index* const indices = &found.indices[row * count];
  Index at = count;
  for (; at > 0 && entry < std::pair(best[at - 1], indices[at - 1]); --at)
    if (at < count) best[at] = best[at - 1], indices[at] = indices[at - 1];
  if (at < count) std::tie(best[at], indices[at]) = entry;
}

template <class Input, class T = RealOf<Input>>
NearestRows search(View<const Input> x, double scale, Index count, const Execution& execution) {
  require_that(count > 0 && count < x.rows && x.cols > 0,
               "there must be more rows than neighbours");
  using Products = RowProducts<Input>;
  constexpr Index width = tile_width<T>;
  const int threads = team_size(execution, ceil_div(x.rows, 8), (x.cols + 30.0) * x.rows * x.rows);
  Index height = Products::tallest;  // Each pair of bands is compared once.
  while (height > 16 && threads > 1 && x.rows < height * std::sqrt(4 * threads)) height /= 2;
  const Index bands = ceil_div(x.rows, height);
  const auto height_at = [&](Index row) { return std::min(height, x.rows - row); };

  const Products products(x, scale);
  std::vector<typename Products::Room> rooms(threads);
  NearestRows found{std::vector<Index>(x.rows * count),
                    std::vector<double>(x.rows * count, INFINITY), std::vector<double>(x.rows)};
  std::vector<double> centred(x.rows);
  parallel_for(execution, bands, threads, [&](Index band, int thread) {
    const Index row = band * height;
    products.measure(row, height_at(row), &found.squared_norms[row], &centred[row], rooms[thread]);
  });
  std::vector<T> norms(centred.begin(), centred.end());
  norms.resize(x.rows + width);

  std::vector<std::mutex> locks(bands);
  const auto compare = [&](Index own, Index other, typename Products::Room& room) {
    T* const tiles = products.multiply(own, height_at(own), other, height_at(other), room);
    T limits[2][Products::tallest] = {};
    int places[Products::tallest * width + 1];
    for (Index first = own; first < own + height_at(own); first += width) {
      const Index sizes[] = {height_at(other), std::min(width, own + height_at(own) - first)};
      const Index starts[] = {other, first};
      for (const int side : {0, 1}) {
        const std::lock_guard lock(locks[starts[side] / height]);
        for (Index i = 0; i < sizes[side]; ++i)
          limits[side][i] = T(found.squared_distances[(starts[side] + i + 1) * count - 1]);
      }
      T* const tile = tiles + (first - own) * sizes[0];
      const Index near = kernels<NeighborKernels<T>>().select(
          tile, sizes[0], {&norms[other], limits[0]}, {&norms[first], limits[1]}, places);
      for (const int side : {0, 1}) {
        const std::lock_guard lock(locks[starts[side] / height]);
        for (const int place : std::span(places, near)) {
          const Index pair[] = {other + place / width, first + place % width};
          if (pair[1] < std::min(pair[0], first + sizes[1]))
            offer(found, count, pair[side], {tile[place], pair[1 - side]});
        }
      }
    }
  };

  const Index shares = threads > 1 ? std::min(bands, ceil_div(16 * threads, bands)) : 1;
  parallel_for(execution, bands * shares, threads, [&](Index task, int thread) {
    for (Index other = task / shares + task % shares; other < bands; other += shares) {
      if (thread == 0) execution.poll();
      compare(task / shares * height, other * height, rooms[thread]);
    }
  });
  for (double& distance : found.squared_distances) distance = std::max(distance, 0.0);
  return found;
}

}  // namespace

NearestRows nearest_rows(const Data& data, double scale, Index count, const Execution& execution) {
  return std::visit([&](auto x) { return search(x, scale, count, execution); }, data);
}

}  // namespace pynmf
