#include "penalty/neighbor_kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

template <class T>
Index select(T* tile, Index rows, Reach<T> of_rows, Reach<T> of_columns, int* places) {
  constexpr int width = tile_width<T>;
  Index count = 0;
  for (int i = 0; i < rows; ++i) {
    const Vec<T> norm = splat(of_rows.norms[i]), limit = splat(of_rows.limits[i]);
    Vec<T> slack[width / lanes<T>], most = splat(T(-1));
    PYNMF_UNROLL for (int v = 0, j = 0; j < width; ++v, j += lanes<T>) {
      const Vec<T> distance = (norm + load(of_columns.norms + j)) - 2 * load(tile + i * width + j);
      store(tile + i * width + j, distance);
      slack[v] = max(limit, load(of_columns.limits + j)) - distance;
      most = max(most, slack[v]);
    }
    if (!any(most >= 0)) continue;
    for (int v = 0; v < width / lanes<T>; ++v) {
      if (!any(slack[v] >= 0)) continue;
      for (int lane = 0; lane < lanes<T>; ++lane) {
        places[count] = i * width + v * lanes<T> + lane;
        count += slack[v][lane] >= 0;
      }
    }
  }
  return count;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <class T>
template <Isa>
const NeighborKernels<T>& NeighborKernels<T>::compiled() {
  static constexpr NeighborKernels table{PYNMF_ISA::select<T>};
  return table;
}

template const NeighborKernels<float>& NeighborKernels<float>::compiled<Isa::PYNMF_ISA>();
template const NeighborKernels<double>& NeighborKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
