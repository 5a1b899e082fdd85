// These are plain loops, since vector extensions cannot express a product that widens and adds
// pairs. Compilers find that instruction by themselves.
#include "dtw/byte_kernels.hpp"

#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA::warp {
namespace {

using namespace warping;

void widen(Bytes frames, Index count, Index stride, std::int16_t* pieces, std::int32_t* squares) {
  for (Index i = 0; i < frames.rows; ++i) {
    std::int16_t* __restrict piece = pieces + i * stride;
    const std::uint8_t* frame = &frames(i, 0);
    std::int32_t sum = 0;
    for (Index k = 0; k < frames.cols; ++k) {
      const std::int16_t value = piece[k] = frame[k * frames.col_stride];
      sum += value * value;
    }
    for (Index k = frames.cols; k < stride; ++k) piece[k] = 0;
    squares[i] += sum;
  }
  for (Index k = frames.rows * stride; k < count * stride; ++k) pieces[k] = 0;
}

template <bool absolute>
void block(const std::int16_t* a, const std::int16_t* b, Index stride, std::int32_t* out,
           Index width) {
  constexpr int size = block_rows * block_cols;
  std::int32_t sums[size] = {};
  for (Index k = 0; k < (stride & -piece_unit); ++k) {
    PYNMF_UNROLL
    for (int v = 0; v < size; ++v) {
      const std::int16_t x = a[v / block_cols * stride + k], y = b[v % block_cols * stride + k];
      // d * sign(d) widens as cheaply as a product does.
      const std::int16_t difference = x - y, sign = difference >> 15 | 1;
      sums[v] += absolute ? difference * sign : x * y;
    }
  }
  PYNMF_UNROLL
  for (int v = 0; v < size; ++v) out[v / block_cols * width + v % block_cols] += sums[v];
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA::warp

namespace pynmf::warping {

template <Isa>
const ByteKernels& ByteKernels::compiled() {
  namespace warp = PYNMF_ISA::warp;
  static constexpr ByteKernels table{warp::widen, warp::block<false>, warp::block<true>};
  return table;
}

template const ByteKernels& ByteKernels::compiled<PYNMF_ISA::this_isa>();

}  // namespace pynmf::warping
