// The reweighted fit of one image. Most weights are exactly 1, so each round takes the doubted
// pixels out of the normal equations of the whole image instead of forming them anew.
#include "linalg/tiles.hpp"
#include "models/whole_image/kernels.hpp"
#include "runtime/simd.hpp"

namespace pynmf::PYNMF_ISA {
namespace {

using V = Vec<float>;
constexpr Index width = lanes<float>, rank = repair_rank;
constexpr int row_vectors = rank / width;
constexpr Index block_rows = vector_registers / 2, batch = 128;
constexpr int most_rounds = 8, pivots = 4;
constexpr float settled = 0.01f;

// From rank - k on, this reads as the k-th unit vector.
constexpr float one_hot[2 * rank] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                     0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

struct Row {
  V parts[row_vectors];

  PYNMF_INLINE static Row read(const float* from) {
    Row row;
    PYNMF_UNROLL for (int v = 0; v < row_vectors; ++v) row.parts[v] = load(from + v * width);
    return row;
  }
  PYNMF_INLINE void write(float* to) const {
    PYNMF_UNROLL for (int v = 0; v < row_vectors; ++v) store(to + v * width, parts[v]);
  }
  PYNMF_INLINE Row times(float factor) const {
    Row row;
    PYNMF_UNROLL for (int v = 0; v < row_vectors; ++v) row.parts[v] = parts[v] * factor;
    return row;
  }
  PYNMF_INLINE void subtract(float factor, const Row& other) {
    PYNMF_UNROLL for (int v = 0; v < row_vectors; ++v) parts[v] -= factor * other.parts[v];
  }
};

// A symmetric matrix, and below it the right-hand side.
struct alignas(64) Equations {
  float rows[rank + 1][rank];

  // Takes these pixels out of the block of the matrix whose corner is (first, column).
  PYNMF_INLINE void take_out(const RepairPlan& plan, const float* doubt, const int* doubted,
                             Index count, Index first, Index column) {
    V sums[block_rows];
    PYNMF_UNROLL for (int r = 0; r < block_rows; ++r) sums[r] = load(&rows[first + r][column]);
    for (Index i = 0; i < count; ++i) {
      const float* pixel = plan.by_pixel + doubted[i] * rank;
      const V share = doubt[doubted[i]] * load(pixel + column);
      const float* entries = pixel + first;
      PYNMF_UNROLL for (int r = 0; r < block_rows; ++r) sums[r] -= entries[r] * share;
    }
    PYNMF_UNROLL for (int r = 0; r < block_rows; ++r) store(&rows[first + r][column], sums[r]);
  }

  // Those of the whole image, less each doubted pixel's share.
  void form(const RepairPlan& plan, const float* whole_target, const float* image,
            const float* doubt, const int* doubted, Index count) {
    __builtin_memcpy(rows, plan.gram, rank * rank * sizeof(float));
    for (Index done = 0; done < count; done += batch)  // A batch of pixels stays in cache.
      for (Index column = 0; column < rank; column += width)
        for (Index first = 0; first < column + width; first += block_rows)
          take_out(plan, doubt, doubted + done, min(batch, count - done), first, column);
    for (Index j = width; j < rank && count; ++j)
      for (Index k = 0; k < j / width * width; ++k) rows[j][k] = rows[k][j];

    Row target = Row::read(whole_target);
    for (Index i = 0; i < count; ++i) {
      const Index p = doubted[i];
      target.subtract(doubt[p] * image[p], Row::read(plan.by_pixel + p * rank));
    }
    target.write(rows[rank]);
  }

  // Gauss-Jordan, in which the stored rows serve as columns. The steps of a few pivots are
  // combined, and then taken in one pass. A variable whose pivot was lost to rounding gets zero.
  const float* solve() {
    alignas(64) float steps[pivots][rank];  // x -= x[first + a] * steps[a]
    for (Index first = 0; first < rank; first += pivots) {
      PYNMF_UNROLL for (int b = 0; b < pivots; ++b) {
        const Index k = first + b;
        Row step = Row::read(rows[k]);
        float pivot = rows[k][k];
        PYNMF_UNROLL for (int a = 0; a < b; ++a) {
          step.subtract(rows[k][first + a], Row::read(steps[a]));
          pivot -= rows[k][first + a] * steps[a][k];
        }
        const Row unit = Row::read(one_hot + rank - k);
        step.subtract(1, unit);
        step = pivot > 1e-5f ? step.times(1 / pivot) : unit;
        step.write(steps[b]);
        PYNMF_UNROLL for (int a = 0; a < b; ++a) {
          Row earlier = Row::read(steps[a]);
          earlier.subtract(steps[a][k], step);
          earlier.write(steps[a]);
        }
      }
      Row held[pivots];
      PYNMF_UNROLL for (int a = 0; a < pivots; ++a) held[a] = Row::read(steps[a]);
      for (Index j = first + pivots; j <= rank; ++j) {
        Row row = Row::read(rows[j]);
        PYNMF_UNROLL for (int a = 0; a < pivots; ++a) row.subtract(rows[j][first + a], held[a]);
        row.write(rows[j]);
      }
    }
    return rows[rank];
  }
};

// The sum of the vectors at `centre` and up to `radius` steps either side.
PYNMF_INLINE V pool(const float* centre, Index step, Index radius) {
  V sum = load(centre);
  for (Index r = 1; r <= radius; ++r) sum += load(centre - r * step) + load(centre + r * step);
  return sum;
}

// Sets the doubt from the errors of a fit, and returns its largest change.
float reweigh(const RepairPlan& plan, const float* image, const float* fit, float squared_length,
              float* doubt, float* work) {
  const Index size = plan.size, stride = plan.stride, radius = plan.radius;
  float* const errors = work + repair_border(plan);
  float* const across = errors + size + repair_border(plan);
  const float scale = 1 / max(squared_length, 1e-12f);
  for (Index p = 0; p < size; p += width) {
    const V error = load(image + p) - load(fit + p);
    store(errors + p, min(error * error * scale, splat(1e12f)));
  }
  for (Index p = 0; p < size; p += width) store(across + p, pool(errors + p, 1, radius));
  V changes{};
  for (Index p = 0; p < size; p += width) {
    const V surprise = load(errors + p) * pool(across + p, stride, radius) * load(plan.pooling + p);
    const V next = 1 - 1 / max(surprise, splat(1.0f)), change = next - load(doubt + p);
    changes = max(changes, max(change, -change));
    store(doubt + p, next);
  }
  float largest = 0;
  PYNMF_UNROLL for (int lane = 0; lane < width; ++lane) largest = max(largest, changes[lane]);
  return largest;
}

float weigh(const RepairPlan& plan, const float* image, float* fit, float* doubt, float* work,
            int* doubted) {
  const auto combine = TileKernels<float>::compiled<this_isa>().combine;
  float whole_target[rank];
  Row even{}, odd{};
  for (Index p = 0; p < plan.size; p += 2) {
    even.subtract(-image[p], Row::read(plan.by_pixel + p * rank));
    odd.subtract(-image[p + 1], Row::read(plan.by_pixel + (p + 1) * rank));
  }
  even.subtract(-1, odd);
  even.write(whole_target);

  __builtin_memset(doubt, 0, plan.size * sizeof(float));
  Equations equations;
  Index count = 0;
  for (int round = 0; round < most_rounds; ++round) {
    equations.form(plan, whole_target, image, doubt, doubted, count);
    const float* v = equations.solve();
    combine(v, {plan.by_component, rank, plan.size}, fit);
    float squared_length = 0;
    for (Index k = 0; k < rank; ++k) squared_length += v[k] * v[k] * plan.squared_scales[k];
    const float change = reweigh(plan, image, fit, squared_length, doubt, work);
    count = 0;
    for (Index first = 0; first < plan.size; first += 8) {
      std::uint64_t bits[4];
      __builtin_memcpy(bits, doubt + first, sizeof bits);
      if (!(bits[0] | bits[1] | bits[2] | bits[3])) continue;
      PYNMF_UNROLL for (int p = int(first); p < first + 8; ++p) {
        doubted[count] = p;
        count += doubt[p] > 0;
      }
    }
    if (change <= settled) break;
  }
  float sum = 0;
  for (Index i = 0; i < count; ++i) sum += doubt[doubted[i]];
  return sum;
}

}  // namespace
}  // namespace pynmf::PYNMF_ISA

namespace pynmf {

template <Isa>
const RepairKernels& RepairKernels::compiled() {
  static constexpr RepairKernels table{PYNMF_ISA::weigh};
  return table;
}

template const RepairKernels& RepairKernels::compiled<Isa::PYNMF_ISA>();

}  // namespace pynmf
