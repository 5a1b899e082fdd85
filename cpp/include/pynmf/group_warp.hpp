// Several sequences on one clock.
#pragma once

#include <span>
#include <vector>

#include "pynmf/matrix.hpp"
#include "pynmf/runtime.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

/// path[n][tick] is the frame that sequence n shows at that tick of a common clock. All go from
/// their first frame to their last. At each tick some advance by one frame, and the rest wait.
using GroupPath = std::vector<std::vector<Index>>;

/// Throws unless `path` is such a path for sequences of these lengths.
void check_path(const GroupPath& path, std::span<const Index> lengths);

struct GroupWarpOptions {
  /// For each frame of each sequence, what each tick that shows it costs. Or none.
  std::vector<std::vector<double>> prices = {};
  /// What it costs one sequence to wait for one tick.
  double wait_penalty = 0;
  /// A path to improve. Without one, the sequences are added in their order.
  GroupPath start = {};
};

/// Twice the squared distance of each sequence's row from the mean of all, summed over the ticks,
/// plus the prices and penalties. For two sequences, that is the cost of dtw().
double group_cost(std::span<const Matrix> series, const GroupPath& path,
                  const GroupWarpOptions& options = {});

/// Warps each sequence in turn onto the rest, which never raises group_cost(). For two sequences
/// the result is the best path.
GroupPath warp_group(std::span<const Matrix> series, const GroupWarpOptions& options = {},
                     const Execution& execution = {});

}  // namespace pynmf
#pragma GCC visibility pop
