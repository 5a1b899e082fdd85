#include "data/sparse_kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

constexpr int most_vectors = 8;

// Either product, on `Count` vectors (of type V, which may be T itself) of each row.
template <bool Gathers, class V, int Count, class T>
void product(Lines<T> lines, V* table, V* own, Index stride) {
  for (Index j = 0; j < lines.count; ++j, own += stride) {
    V held[Count] = {};
    PYNMF_UNROLL for (int v = 0; v < Count && !Gathers; ++v) held[v] = own[v];
    for (Index at = lines.starts[j], end = lines.starts[j + 1]; at < end; ++at) {
      V* const row = table + lines.places[at] * stride;
      const T value = lines.values[at];
      PYNMF_UNROLL for (int v = 0; v < Count; ++v) {
        if (sizeof(V) > sizeof(T) && v * sizeof(V) % 64 == 0)
          __builtin_prefetch(table + lines.places[at + lookahead] * stride + v);
        if constexpr (Gathers)
          held[v] += value * row[v];
        else
          row[v] += value * held[v];
      }
    }
    PYNMF_UNROLL for (int v = 0; v < Count && Gathers; ++v) own[v] = held[v];
  }
}

template <bool Gathers, int Count, class T>
void product_of(Index count, Lines<T> lines, Vec<T>* table, Vec<T>* own, Index stride) {
  if (count >= Count) return product<Gathers, Vec<T>, Count>(lines, table, own, stride);
  if constexpr (Count > 1) product_of<Gathers, Count - 1>(count, lines, table, own, stride);
}

template <bool Gathers, class T>
void run(Lines<T> lines, const T* from, T* to, Index rank) {
  T *const table = Gathers ? const_cast<T*>(from) : to, *const own =
                                                            Gathers ? to : const_cast<T*>(from);
  if (rank == 1) return product<Gathers, T, 1>(lines, table, own, 1);
  const Index vectors = ceil_div(rank, lanes<T>);
  for (Index first = 0; first < vectors; first += most_vectors) {
    product_of<Gathers, most_vectors>(
        vectors - first, lines, reinterpret_cast<Vec<T>*>(table) + first,
        reinterpret_cast<Vec<T>*>(own) + first, padded_rank<T>(rank) / lanes<T>);
  }
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <class T>
template <Isa>
const SparseKernels<T>& SparseKernels<T>::compiled() {
  static constexpr SparseKernels table{PYNMF_ISA::run<true, T>, PYNMF_ISA::run<false, T>};
  return table;
}

template const SparseKernels<float>& SparseKernels<float>::compiled<Isa::PYNMF_ISA>();
template const SparseKernels<double>& SparseKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
