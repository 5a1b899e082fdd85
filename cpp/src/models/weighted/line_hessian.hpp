// The Hessian of a line's loss. For kernel sources only.
#pragma once

#include "models/weighted/line_kernels.hpp"

namespace pynmf::PYNMF_ISA {

template <class T, bool Across>
struct LineHessian : LineKernels<T, Across> {
  using V = Vec<T>;
  using Lines = LineKernels<T, Across>;
  using Lines::by_line, Lines::entries, Lines::predict_line;

  // Calls add(&row, &col, entry) for a block of the lower triangle of G diag(curvature) G'.
  template <int Rows, int Cols, bool Diagonal, class Add>
  PYNMF_INLINE static void add_products(const Line<T> line, const Index* rows, const Index* cols,
                                        Index first, Index end, const V* curvature,
                                        const Add& add) {
    const T *left[Rows], *right[Cols];
    PYNMF_UNROLL for (int r = 0; r < Rows; ++r) left[r] = line.g + rows[r] * line.stride;
    PYNMF_UNROLL for (int c = 0; c < Cols; ++c) right[c] = line.g + cols[c] * line.stride;
    V sums[Rows][Cols] = {};
    for (Index v = first; v < end; ++v) {
      V scaled[Cols];
      PYNMF_UNROLL for (int c = 0; c < Cols; ++c) scaled[c] = curvature[v] * entries(right[c], v);
      PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
        const V g = in_register(entries(left[r], v));
        PYNMF_UNROLL for (int c = 0; c < (Diagonal ? r + 1 : Cols); ++c) sums[r][c] +=
            g * scaled[c];
      }
    }
    PYNMF_UNROLL for (int r = 0; r < Rows; ++r) {
      PYNMF_UNROLL for (int c = 0; c < (Diagonal ? r + 1 : Cols); ++c) {
        add(rows + r, cols + c, by_line(sums[r][c]));
      }
    }
  }

  // The first column of blocks among these components. It has the odd width, if there is one.
  template <int Side, int Cols = Side, class Add>
  PYNMF_INLINE static void add_columns(const Line<T> line, const Index* chosen, Index count,
                                       Index first, Index end, const V* curvature, const Add& add) {
    if constexpr (Cols > 1) {
      if (count % Side && count % Side < Cols)
        return add_columns<Side, Cols - 1>(line, chosen, count, first, end, curvature, add);
    }
    add_products<Cols, Cols, true>(line, chosen, chosen, first, end, curvature, add);
    for (Index i = Cols; i < count; i += Side)
      add_products<Side, Cols, false>(line, chosen + i, chosen, first, end, curvature, add);
  }

  // Hands `add` the Hessian of half the loss in parts, among the `count` components that are
  // `chosen`. Across, lines that are not `wanted` get zeros.
  template <class Mask, class Add>
  static void add_hessian(const Job<T>& job, const Line<T>& line, T* u, const Index* chosen,
                          Index count, Mask wanted, const Add& add, const LineWork<T>& work) {
    constexpr int side = vector_registers == 32 ? 4 : 3;
    const Index size = line.size / lanes<T>;
    V* const curvature = work.y;
    if (job.beta == 2) {
      for (Index v = 0; v < size; ++v) curvature[v] = weights_of(line, v * lanes<T>);
    } else {
      predict_line(job, line, u, work);
      find_terms<T>(line, job.beta, 0, size, work.y, false, Terms::curvature, curvature, nullptr);
    }
    for (Index v = 0; Across && v < size; ++v) curvature[v] = wanted ? curvature[v] : V{};
    const Index run = ceil_div(size, max<Index>(1, size / 128));
    for (Index first = 0; first < size; first += run)
      for (Index j = 0; j < count; j += (count - j - 1) % side + 1)
        add_columns<side>(line, chosen + j, count - j, first, min(first + run, size), curvature,
                          add);
  }
};

}  // namespace pynmf::PYNMF_ISA
