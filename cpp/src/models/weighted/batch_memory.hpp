// The arrays in which a batch is solved. For kernel sources only.
#pragma once

#include "linalg/pivoting.hpp"
#include "models/weighted/line_kernels.hpp"
#include "models/weighted/line_model.hpp"

namespace pynmf::PYNMF_ISA {

using weighted::Rule;

// Up to this rank, a line's Hessian under the squared loss costs less than the sweeps it saves.
constexpr Index small_rank = 32;
// Up to this one, its exact solve is quickest from zero, with every variable in the model.
constexpr Index cold_rank = 64;

// Whether the exact solve takes one line after another, each with a LineModel.
template <class T>
PYNMF_INLINE bool one_by_one(const Job<T>& job) {
  return job.rule == Rule::solve && !job.across && job.rank > cold_rank;
}

PYNMF_INLINE Index triangle(Index row) { return row * (row + 1) / 2; }
PYNMF_INLINE Index symmetric(Index i, Index j) { return triangle(max(i, j)) + min(i, j); }

// Laid out from `base`. Without one, it only counts the bytes.
template <class T>
struct BatchMemory {
  using V = Vec<T>;
  using Mask = decltype(V{} < V{});

  explicit BatchMemory(const Job<T>& job, char* base = nullptr) {
    const auto take = [&]<class Item>(Item*& array, Index count) {
      array = base ? reinterpret_cast<Item*>(base + bytes) : nullptr;
      bytes += ceil_div(count * Index(sizeof(Item)), 64) * 64;
    };
    const Index rank = job.rank, size = job.longest / lanes<T>;
    const bool newton = job.rule == Rule::solve && !one_by_one(job);
    take(u, rank), take(before, rank), take(l1, rank), take(sums[0], rank), take(sums[1], rank),
        take(free, rank);
    take(listed, rank), take(work.chosen, rank), take(work.sums, 2 * lines_at_once * rank);
    take(work.terms, 2 * max(size, lines_at_once * line_chunk)), take(work.y, size);
    take(hessian, newton || job.rule == Rule::expand || rank <= small_rank ? triangle(rank) : 0);
    take(scales, newton * rank), take(gram, newton * rank * rank);
    take(nnls, one_by_one(job) ? LineModel::work_size(rank) : newton * nnls_work_size(rank));
  }

  Index bytes = 0;
  V *u, *before, *l1;
  V* sums[2];  // The numerator and the denominator, or the gradient and the slopes with the
               // penalty.
  V* hessian;  // Its lower triangle, for the variables that are `free`.
  Mask* free;
  Index* listed;
  LineWork<T> work;
  Vec<double>*scales, *gram;
  double* nnls;
};

}  // namespace pynmf::PYNMF_ISA
