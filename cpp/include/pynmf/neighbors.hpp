// The nearest rows of a matrix, from which to build the graph of graph-regularised NMF.
#pragma once

#include "pynmf/source.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// Distances and norms are those of the data times the `scale` given to nearest_rows().
struct NearestRows {
  std::vector<Index> indices;  ///< rows x count, nearest first; ties go to the earlier row.
  std::vector<double> squared_distances;  ///< rows x count
  std::vector<double> squared_norms;      ///< One for each row.
};

/// For each row, the `count` nearest other rows. It compares all pairs, and copies the data only if
/// it has at most 256 columns. `scale` is unit_scale(checked_maximum(data)).
NearestRows nearest_rows(const Data& data, double scale, Index count,
                         const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
