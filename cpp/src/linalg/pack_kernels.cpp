#include "linalg/tiles.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

// to(i, j) = scale * from(j, i), for a 4 x 4 block whose rows are contiguous on both sides.
template <class From, class To, class Scale>
PYNMF_INLINE void transpose_block(const From* from, Index from_stride, Scale scale, To* to,
                                  Index to_stride) {
  Vec<To, 4> rows[4];
  PYNMF_UNROLL for (int i = 0; i < 4; ++i) {
    Vec<From, 4> row;
    __builtin_memcpy(&row, from + i * from_stride, sizeof row);
    rows[i] =
        __builtin_convertvector(scale * __builtin_convertvector(row, Vec<Scale, 4>), Vec<To, 4>);
  }
  transpose(rows);
  PYNMF_UNROLL for (int i = 0; i < 4; ++i) {
    __builtin_memcpy(to + i * to_stride, rows + i, sizeof *rows);
  }
}

template <class From, class To, class Scale>
PYNMF_INLINE void copy_row(const From* __restrict from, Scale scale, To* __restrict to,
                           Index size) {
  Index j = 0;
  if constexpr (sizeof(From) == 1 && sizeof(To) == 4) {
    // Bytes widen in one instruction only if each lane is spelled out.
    for (; j + lanes<To> <= size; j += lanes<To>) {
      Vec<std::int32_t> wide;
      PYNMF_UNROLL for (int lane = 0; lane < lanes<To>; ++lane) wide[lane] = from[j + lane];
      store(to + j, scale * __builtin_convertvector(wide, Vec<To>));
    }
  }
  for (; j < size; ++j) to[j] = To(scale * Scale(from[j]));
}

// to = scale * from.
template <class From, class To, class Scale>
void copy(View<const From> from, Scale scale, View<To> to) {
  Index rows = 0, cols = 0;
  if (from.col_stride == 1 && to.col_stride == 1) {
    for (Index i = 0; i < to.rows; ++i) copy_row(&from(i, 0), scale, &to(i, 0), to.cols);
    return;
  }
  if (from.row_stride == 1 && to.col_stride == 1) {
    rows = to.rows / 4 * 4, cols = to.cols / 4 * 4;
    for (Index j = 0; j < cols; j += 4)
      for (Index i = 0; i < rows; i += 4)
        transpose_block(&from(i, j), from.col_stride, scale, &to(i, j), to.row_stride);
  }
  for (Index i = 0; i < to.rows; ++i)
    for (Index j = i < rows ? cols : 0; j < to.cols; ++j) to(i, j) = To(scale * Scale(from(i, j)));
}

// Scaling comes before narrowing, which could overflow.
template <class Outer, class T>
using Wider = decltype(Outer() * T());

template <class Outer, class T>
void pack(View<const Outer> source, T scale, T* tiles) {
  constexpr Index width = tile_width<T>;
  const Wider<Outer, T> factor = scale;
  Index first = 0;
  if (source.col_stride == 1) {  // Whole rows at a time, as they lie in memory.
    first = source.cols / width * width;
    for (Index i = 0; i < source.rows; ++i) {
      for (Index j = 0; j < first; j += width) {
        for (Index line = 0; line < width; line += 64 / sizeof(Outer))
          __builtin_prefetch(&source(min(i + 2, source.rows - 1), j + line));
        copy_row(&source(i, j), factor, tiles + j * source.rows + i * width, width);
      }
    }
  }
  for (; first < source.cols; first += width) {
    const Index cols = min(width, source.cols - first);
    T* tile = tiles + first * source.rows;
    if (cols < width) __builtin_memset(tile, 0, source.rows * width * sizeof(T));
    copy(source.block(0, first, source.rows, cols), factor,
         View<T>{tile, source.rows, cols, width});
  }
}

template <class Outer, class T>
void unpack(const T* tiles, View<Outer> out) {
  constexpr Index width = tile_width<T>;
  for (Index first = 0; first < out.cols; first += width) {
    const Index cols = min(width, out.cols - first);
    const View<const T> from{tiles + first * out.rows, out.rows, cols, width};
    const View<Outer> to = out.block(0, first, out.rows, cols);
    if (to.col_stride == 1)
      copy(from, T(1), to);
    else
      copy(from.transposed(), T(1), to.transposed());
  }
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <class Outer, class T>
template <Isa>
const PackKernels<Outer, T>& PackKernels<Outer, T>::compiled() {
  static constexpr PackKernels table{PYNMF_ISA::pack<Outer, T>, PYNMF_ISA::unpack<Outer, T>};
  return table;
}

#define PYNMF_INSTANTIATE(Outer, T) \
  template const PackKernels<Outer, T>& PackKernels<Outer, T>::compiled<Isa::PYNMF_ISA>()
PYNMF_INSTANTIATE(std::uint8_t, float);
PYNMF_INSTANTIATE(std::uint8_t, double);
PYNMF_INSTANTIATE(float, float);
PYNMF_INSTANTIATE(float, double);
PYNMF_INSTANTIATE(double, float);
PYNMF_INSTANTIATE(double, double);

}  // namespace pynmf
