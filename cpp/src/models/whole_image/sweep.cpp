// One matrix product gives a block of images all their terms but those of the block's earlier
// images, which are added one image at a time.
#include "models/whole_image/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "linalg/tiles.hpp"
#include "models/whole_image/arrays.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace pynmf::margin {

template <class T>
bool sweep_images(const Matrix& gram, const Matrix& target, double floor, int sweeps, Matrix& basis,
                  const Execution& execution) {
  constexpr Index block = 6, width = tile_width<T>, group = 64;
  const Index rank = basis.rows(), count = ceil_div(basis.cols(), width);
  const auto& copy = kernels<PackKernels<double, T>>();
  const auto& products = kernels<TileKernels<T>>();
  const auto& image = kernels<RealKernels<T>>();
  const FlushSubnormals flush;

  // Only directions matter, so one scale keeps every sum within the range of float.
  double largest = std::sqrt(inner(target, target));
  for (Index j = 0; j < rank; ++j) largest = std::max(largest, gram(j, j));
  const double unit = largest > 1e-30 ? 1 / largest : 1;
  std::vector<T> mix(rank * rank), inside(rank * block);
  for (Index j = 0; j < rank; ++j) {
    const Index first = j / block * block;
    for (Index l = 0; l < rank; ++l) mix[j * rank + l] = T(-unit * gram(j, l));
    for (Index l = first; l <= j; ++l) std::swap(inside[j * block + l - first], mix[j * rank + l]);
  }
  const Buffer<T> images(count * rank * width), targets(images.size()), sums(count * block * width);
  copy.pack(basis.view(), 1, images.data());
  copy.pack(target.view(), T(unit), targets.data());

  const Index tasks = ceil_div(count, group);
  const int threads = team_size(execution, tasks, 2.0 * block * basis.size());
  bool moved = true;
  for (int pass = 0; pass < sweeps; ++pass) {
    for (Index first = 0; first < rank; first += block) {
      const Index height = std::min(block, rank - first);
      parallel_for(execution, tasks, threads, [&](Index task, int) {
        const FlushSubnormals flush;
        for (Index tile = task * group; tile < std::min(count, (task + 1) * group); ++tile) {
          T* const sum = &sums[tile * block * width];
          std::copy_n(&targets[(tile * rank + first) * width], height * width, sum);
          products.multiply({&mix[first * rank], height, rank}, &images[tile * rank * width], sum,
                            true);
        }
      });
      for (Index r = 0; r < height; ++r)
        moved &= image.finish({&sums[r * width], count, width, block * width},
                              &inside[(first + r) * block], r, T(floor),
                              {&images[(first + r) * width], count, width, rank * width});
    }
  }
  copy.unpack(images.data(), basis.view());
  return moved;
}

template bool sweep_images<float>(const Matrix&, const Matrix&, double, int, Matrix&,
                                  const Execution&);
template bool sweep_images<double>(const Matrix&, const Matrix&, double, int, Matrix&,
                                   const Execution&);

}  // namespace pynmf::margin
