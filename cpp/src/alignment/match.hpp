// What is read from the probabilities of a soft warp, which are zero away from its path.
#pragma once

#include "alignment/floats.hpp"

namespace pynmf::alignment {

constexpr Index block_rows = 64;  // Matrices over pairs of frames are taken so many rows at a time.

// For each block of rows, the columns outside which all are zero.
class Support {
 public:
  struct Block {
    Index row, col;
    View<float> cells;
  };

  Support(View<float> cells, const Execution& execution);

  const std::vector<Block>& blocks() const { return blocks_; }

  // Calls body(i, j, cell), in order.
  template <class Body>
  void for_each(const Body& body) const {
    for (const auto& [row, col, cells] : blocks_)
      for (Index i = 0; i < cells.rows; ++i)
        for (Index j = 0; j < cells.cols; ++j) body(row + i, col + j, cells(i, j));
  }

 private:
  std::vector<Block> blocks_;
};

// Weights on pairs of frames that sum to 1. Each frame of each clip has one vote, or less if the
// path may leave it out. They take over the memory of the probabilities.
class Match {
 public:
  Match(View<float> cells, const Execution& execution);

  // The weights times a row for each frame of b.
  Floats times(const Floats& rows, const Execution& execution) const;

  std::vector<float> shares_a, shares_b;  // The sums of the rows, and of the columns.
  double votes = 0;                       // How many frames the path covers, of both clips.

 private:
  Support support_;
};

}  // namespace pynmf::alignment
