#include <utility>

#include "linalg/tiles.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

// Register blocks: block_rows x block_vectors sums in a product, dot_rows x 4 in a dot.
constexpr int block_rows = 6;
constexpr int block_vectors = vector_registers / 8;
constexpr int dot_rows = vector_registers == 32 ? 6 : 3;

template <int N>
struct Count {
  static constexpr int value = N;
};

template <int Most, class Body>
PYNMF_INLINE void with_count(Index count, Index first, const Body& body) {
  if (count == Most) return body(Count<Most>{}, first);
  if constexpr (Most > 1) with_count<Most - 1>(count, first, body);
}

// Calls body(Count<height>, first) for near-equal blocks of at most Most rows.
template <int Most, class Body>
PYNMF_INLINE void for_each_block(Index rows, const Body& body) {
  for (Index first = 0, blocks = ceil_div(rows, Most); blocks; --blocks) {
    const Index height = ceil_div(rows - first, blocks);
    with_count<Most>(height, first, body);
    first += height;
  }
}

// Rows of a tile, held in registers.
template <class T, int Rows>
struct Block {
  static constexpr Index width = block_vectors * lanes<T>;
  Vec<T> sums[Rows][block_vectors];

  PYNMF_INLINE void read(const T* tile) {
    PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
      PYNMF_UNROLL for (int v = 0; v < block_vectors; ++v) {
        sums[r][v] = tile ? load(tile + r * tile_width<T> + v * lanes<T>) : Vec<T>{};
      }
    }
  }

  PYNMF_INLINE void write(int r, T* row) const {
    PYNMF_UNROLL for (int v = 0; v < block_vectors; ++v) store(row + v * lanes<T>, sums[r][v]);
  }

  // Row r gains weights[r * stride] * row, for first <= r < last.
  PYNMF_INLINE void add(const T* weights, Index stride, const T* row, int first, int last) {
    Vec<T> values[block_vectors];
    PYNMF_UNROLL for (int v = 0; v < block_vectors; ++v) values[v] = load(row + v * lanes<T>);
    PYNMF_UNROLL for (int r = first; r < last; ++r) {
      const Vec<T> weight = splat(weights[r * stride]);
      PYNMF_UNROLL for (int v = 0; v < block_vectors; ++v) sums[r][v] += weight * values[v];
    }
  }

  // Adds columns begin to end of `left`, from row `first`, times those rows of the tile.
  PYNMF_INLINE void add_product(View<const T> left, Index first, const T* tile, Index begin,
                                Index end) {
    for (Index j = begin; j < end; ++j)
      add(&left(first, j), left.row_stride, tile + j * tile_width<T>, 0, Rows);
  }
};

template <class T>
void multiply(View<const T> left, const T* tile, T* out, bool accumulate) {
  for_each_block<block_rows>(left.rows, [=]<int Rows>(Count<Rows>, Index first) {
    Block<T, Rows> block;
    for (Index column = 0; column < tile_width<T>; column += block.width) {
      T* corner = out + first * tile_width<T> + column;
      block.read(accumulate ? corner : nullptr);
      block.add_product(left, first, tile + column, 0, left.cols);
      PYNMF_UNROLL for (int r = 0; r < Rows; ++r) block.write(r, corner + r * tile_width<T>);
    }
  });
}

// Each entry becomes finish(target + mix . x, its place in the tile).
template <class T, class Finish>
PYNMF_INLINE void sweep_once(View<const T> mix, const T* target, T* x, Finish finish) {
  for_each_block<block_rows>(mix.rows, [=]<int Rows>(Count<Rows>, Index first) {
    Block<T, Rows> block;
    for (Index column = 0; column < tile_width<T>; column += block.width) {
      const Index corner = first * tile_width<T> + column;
      T* own = x + corner;
      block.read(target + corner);
      block.add_product(mix, first, x + column, first + Rows, mix.rows);
      // Within the block a row sees the old values from itself on, and the new ones before it.
      PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
        block.add(&mix(first, first + r), mix.row_stride, own + r * tile_width<T>, 0, r + 1);
      }
      block.add_product(mix, first, x + column, 0, first);
      PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
        PYNMF_UNROLL for (int v = 0; v < block_vectors; ++v) {
          block.sums[r][v] = finish(block.sums[r][v], corner + r * tile_width<T> + v * lanes<T>);
        }
        block.write(r, own + r * tile_width<T>);
        block.add(&mix(first, first + r), mix.row_stride, own + r * tile_width<T>, r + 1, Rows);
      }
    }
  });
}

template <class T>
void sweep(View<const T> mix, const T* target, T* x, int sweeps, T floor) {
  for (int pass = 0; pass < sweeps; ++pass)
    sweep_once(mix, target, x, [=](Vec<T> sum, Index) { return max(sum, splat(floor)); });
}

template <class T>
void scaled_sweep(View<const T> mix, const T* target, const T* gain, T* x) {
  sweep_once(mix, target, x,
             [=](Vec<T> sum, Index at) { return max(sum * load(gain + at), Vec<T>{}); });
}

template <class V, int... I>
PYNMF_INLINE auto add_halves(V v, std::integer_sequence<int, I...>) {
  return __builtin_shufflevector(v, v, I...) + __builtin_shufflevector(v, v, (I + sizeof...(I))...);
}

// Adds the lanes of four vectors to four doubles, of which only `count` are stored.
template <class V>
PYNMF_INLINE void add_lane_sums(V a, V b, V c, V d, double* out, Index stride, Index count) {
  constexpr int size = sizeof(V) / sizeof(a[0]);
  if constexpr (size > 4) {
    constexpr std::make_integer_sequence<int, size / 2> half;
    add_lane_sums(add_halves(a, half), add_halves(b, half), add_halves(c, half),
                  add_halves(d, half), out, stride, count);
  } else if constexpr (size == 4) {
    const V ab =
        __builtin_shufflevector(a, b, 0, 4, 2, 6) + __builtin_shufflevector(a, b, 1, 5, 3, 7);
    const V cd =
        __builtin_shufflevector(c, d, 0, 4, 2, 6) + __builtin_shufflevector(c, d, 1, 5, 3, 7);
    const V sums =
        __builtin_shufflevector(ab, cd, 0, 1, 4, 5) + __builtin_shufflevector(ab, cd, 2, 3, 6, 7);
    if (count == 4 && stride == 1) {
      Vec<double, 4> total;
      __builtin_memcpy(&total, out, sizeof total);
      total += __builtin_convertvector(sums, Vec<double, 4>);
      __builtin_memcpy(out, &total, sizeof total);
    } else {
      for (Index i = 0; i < count; ++i) out[i * stride] += sums[i];
    }
  } else {
    const double sums[] = {a[0] + a[1], b[0] + b[1], c[0] + c[1], d[0] + d[1]};
    for (Index i = 0; i < count; ++i) out[i * stride] += sums[i];
  }
}

template <class T>
void dot(Tiles<T> a, Tiles<T> b, View<double> out, bool lower, Prefetch next) {
  constexpr Index width = tile_width<T>, line = 64;
  const char* ahead = static_cast<const char*>(next.data);
  const char* const stop = ahead + next.bytes;
  const Index steps = ceil_div(a.rows, dot_rows) * ceil_div(b.rows, 4) * a.count;
  const Index lines_per_step = next.bytes ? ceil_div(next.bytes, line * steps) : 0;

  for_each_block<dot_rows>(a.rows, [&]<int Rows>(Count<Rows>, Index first) {
    for (Index j = 0; j < (lower ? first + Rows : b.rows); j += 4) {
      const Index count = min<Index>(4, b.rows - j);
      Index offsets[4];  // Past the last row, it is read again.
      PYNMF_UNROLL for (int c = 0; c < 4; ++c) offsets[c] = (j + min<Index>(c, count - 1)) * width;
      Vec<T> sums[Rows][4] = {};
      for (Index tile = 0; tile < a.count; ++tile) {
        for (Index n = 0; n < lines_per_step && ahead < stop; ++n, ahead += line)
          __builtin_prefetch(ahead, 0, 2);
        const T* from_a = a.tile(tile) + first * width;
        const T* from_b = b.tile(tile);
        _Pragma("GCC unroll 1") for (Index column = 0; column < width; column += lanes<T>) {
          Vec<T> values[Rows];
          PYNMF_UNROLL for (int r = 0; r < Rows; ++r) values[r] = load(from_a + r * width + column);
          PYNMF_UNROLL for (int c = 0; c < 4; ++c) {
            const Vec<T> other = in_register(load(from_b + offsets[c] + column));
            PYNMF_UNROLL for (int r = 0; r < Rows; ++r) sums[r][c] += values[r] * other;
          }
        }
      }
      PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
        add_lane_sums(sums[r][0], sums[r][1], sums[r][2], sums[r][3], &out(first + r, j),
                      out.col_stride, count);
      }
    }
  });
}

template <class T>
void add_scaled(T factor, const T* scales, View<const T> rows, T* out) {
  Index j = 0;
  for (; j + lanes<T> <= rows.cols; j += lanes<T>) {
    const Vec<T> scale = factor * load(scales + j);
    for (Index i = 0, at = j; i < rows.rows; ++i, at += tile_width<T>)
      store(out + at, load(out + at) + scale * load(&rows(i, j)));
  }
  for (; j < rows.cols; ++j)
    for (Index i = 0; i < rows.rows; ++i)
      out[i * tile_width<T> + j] += factor * scales[j] * rows(i, j);
}

template <class T>
void combine(const T* weights, View<const T> rows, T* out) {
  Block<T, 1> block;
  Index column = 0;
  for (; column < rows.cols && rows.cols >= block.width; column += block.width) {
    const Index at = min(column, rows.cols - block.width);  // The last block overlaps.
    block.read(nullptr);
    for (Index i = 0; i < rows.rows; ++i) block.add(weights + i, 0, &rows(i, at), 0, 1);
    block.write(0, out + at);
  }
  if (column == 0 && rows.cols >= lanes<T>) {  // Within one block, the vectors overlap.
    const auto at = [&](int v) { return min<Index>(v * lanes<T>, rows.cols - lanes<T>); };
    Vec<T> sums[block_vectors] = {};
    for (Index i = 0; i < rows.rows; ++i) {
      PYNMF_UNROLL for (int v = 0; v < block_vectors; ++v) sums[v] +=
          weights[i] * load(&rows(i, at(v)));
    }
    PYNMF_UNROLL for (int v = 0; v < block_vectors; ++v) store(out + at(v), sums[v]);
    return;
  }
  for (; column < rows.cols; ++column) {
    T sum = 0;
    for (Index i = 0; i < rows.rows; ++i) sum += weights[i] * rows(i, column);
    out[column] = sum;
  }
}

template <class T>
double squared_distance(const T* a, const T* b, Index rows) {
  Vec<T> sums[4] = {};
  for (Index i = 0; i < rows * tile_width<T>; i += 4 * lanes<T>) {
    PYNMF_UNROLL for (int v = 0; v < 4; ++v) {
      const Vec<T> difference = load(a + i + v * lanes<T>) - load(b + i + v * lanes<T>);
      sums[v] += difference * difference;
    }
  }
  return sum_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
}

template <class T>
void add_squared_norms(Tiles<T> tiles, double* out) {
  for (Index i = 0; i < tiles.rows; ++i) {
    Vec<T> sums[4] = {};
    for (Index tile = 0; tile < tiles.count; ++tile) {
      const T* row = tiles.tile(tile) + i * tile_width<T>;
      PYNMF_UNROLL for (int v = 0; v < tile_width<T> / lanes<T>; ++v) {
        sums[v % 4] += load(row + v * lanes<T>) * load(row + v * lanes<T>);
      }
    }
    out[i] += sum_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
  }
}

// Magnitudes order as their bit patterns do, NaN last, and an integer maximum vectorises.
template <class T>
bool all_finite(View<const T> a) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  if (a.col_stride != 1 || a.cols == 1) a = a.transposed();
  if (a.row_stride == a.cols * a.col_stride) a = {a.data, 1, a.rows * a.cols, 0, a.col_stride};
  Bits largest = 0;  // Without the sign bit.
  for (Index i = 0; i < a.rows; ++i)
    for (Index k = 0; k < a.cols; ++k)
      largest = max<Bits>(largest, __builtin_bit_cast(Bits, a(i, k)) << 1);
  return largest < __builtin_bit_cast(Bits, T(__builtin_inf())) << 1;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <class T>
template <Isa>
const TileKernels<T>& TileKernels<T>::compiled() {
  namespace isa = PYNMF_ISA;
  static constexpr TileKernels table{isa::multiply<T>,
                                     isa::dot<T>,
                                     isa::sweep<T>,
                                     isa::scaled_sweep<T>,
                                     isa::add_scaled<T>,
                                     isa::combine<T>,
                                     isa::squared_distance<T>,
                                     isa::add_squared_norms<T>,
                                     isa::all_finite<T>};
  return table;
}

template const TileKernels<float>& TileKernels<float>::compiled<Isa::PYNMF_ISA>();
template const TileKernels<double>& TileKernels<double>::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
