// The rows of the observations, or their columns, cut into batchs for the kernels.
#pragma once

#include "models/weighted/field.hpp"
#include "runtime/memory.hpp"

namespace pynmf::weighted {

// Whether the loss can be found from the stored entries alone.
bool stored_entries_suffice(const Observations& observations);

// Gap (i, j) holds guess[0][i] * guess[1][j], unless that is zero. Empty for no guess.
using Guess = std::array<std::vector<double>, 2>;

template <class T>
class Lines {
 public:
  // One thread's memory for the batch that it is working on.
  struct Room {
    Buffer<T> values;
    Buffer<std::int32_t> indices;
  };

  // `scales` are those of the values, then of each factor of the weights. Dense lines are packed
  // once if that fits in `budget` bytes.
  Lines(const Observations& observations, const std::vector<double>& scales, const Guess& guess,
        bool columns, Index rank, Index budget, const BatchKernels<T>& kernel,
        const Execution& execution);

  // At most `most` lines from `first` on: fewer if they are sparse, and would take over `bytes`.
  // `other` is items x rank. Across, `first` is a multiple of the kernels' lanes.
  Batch<T> batch(Index first, Index most, View<const T> other, Index bytes, Room& room) const;

  // The entries that a line has on average.
  double mean_length() const;

  const Index count, length;
  const bool sparse, weighted, across;
  Index longest = 0;  // The largest size of a Line.
  T gap_weight = 0;

 private:
  Index offset(Index line) const {
    return (across ? line / kernel_.lanes : line) * (1 + weighted) * longest;
  }
  void read(Index first, Index size, T* out) const;
  Batch<T> gather(Index first, Index most, View<const T> other, Index bytes, Room& room) const;

  const BatchKernels<T>& kernel_;
  const std::vector<T> own_guess_, other_guess_;
  std::vector<Field<T>> fields_;  // The values, the factors of the weights, and the masks.
  size_t first_mask_;
  Buffer<T> packed_;  // The values of each Line, then its weights.
};

}  // namespace pynmf::weighted
