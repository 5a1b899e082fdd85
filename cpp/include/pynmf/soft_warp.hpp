// All warping paths at once.
#pragma once

#include "pynmf/runtime.hpp"
#include "pynmf/view.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// Gives each path the weight exp(-its cost). Replaces each local cost in `cells` by the
/// probability that the path visits that cell, and returns -log of the total weight.
//
/// The first cell and those reached diagonally count twice, so every path sums as many local costs.
/// A step down into row i adds row_penalties(i, 0), and a step along into column j likewise.
double soft_warp(View<float> cells, View<const float> row_penalties,
                 View<const float> column_penalties, const Execution& execution = {});

/// The same for paths that cross every column, but may begin and end in any row. Rows that a path
/// leaves out cost nothing: to charge c for each, subtract c from every cell.
double soft_warp_within(View<float> cells, View<const float> row_penalties,
                        View<const float> column_penalties, const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
