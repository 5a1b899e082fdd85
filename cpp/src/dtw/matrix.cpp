// All pairs of two lists.
#include <deque>
#include <utility>

#include "dtw/batch.hpp"
#include "dtw/lanes.hpp"
#include "dtw/sweep.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

using namespace warping;

// A task warps some series of a against one group of b. Groups hold series of similar length.
// With `mirrored`, a is b, and each pair is warped once.
template <class T>
void fill(const Collection<T>& a, const Collection<T>& b, bool mirrored, View<double> distances,
          const DtwOptions& options, const Execution& execution) {
  check_lengths(a, b, options);
  const std::vector<Index> a_order = a.by_length(), b_order = b.by_length();
  const double flops = flops_per_pair(a, b, options);
  const double all_flops = flops * double(a.size()) * double(b.size());
  // A few long pairs are better spread over threads than over lanes. If they are too few for the
  // threads, they take turns with all of them.
  const Index pairs = mirrored ? a.size() * (a.size() - 1) / 2 : a.size() * b.size();
  const Index span = breadth(Index(a.mean_length()), Index(b.mean_length()), options.radius);
  const bool in_turn = 2 * threads_for_pair(span, a.dims(), execution) > 3 * pairs;
  const int threads = in_turn ? 1 : team_size(execution, pairs, all_flops);
  const Index L = in_turn ? 1 : std::clamp<Index>(pairs / threads, 1, Lanes<T>::count());
  const Index groups = (b.size() + L - 1) / L;
  const Index chunk =
      Index(std::clamp(std::min(1e7, all_flops / (8 * threads)) / (flops * L), 1.0, 256.0));
  const Index chunks = (a.size() + chunk - 1) / chunk;

  std::deque<Lanes<T>> workers;
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(a.dims(), options);
  std::vector<Index> assigned(threads, -1);
  const auto run = [&](Index task, int thread, const Execution& own) {
    // The longest series come first, so that threads finish together.
    const Index last = b.size() - task / chunks * L, count = std::min(L, last),
                first = last - count;
    const Index begin = task % chunks * chunk;
    const Index end = std::min(begin + chunk, mirrored ? last : a.size());
    if (begin >= end) return;
    if (std::exchange(assigned[thread], first) != first) {
      View<const T> members[max_lanes];
      for (Index lane = 0; lane < count; ++lane) members[lane] = b[b_order[first + lane]];
      workers[thread].assign({members, std::size_t(count)});
    }
    for (Index rank = begin; rank < end; ++rank) {
      const Index p = a_order[rank];
      const Index skipped = mirrored ? std::max<Index>(rank - first + 1, 0) : 0;
      if (skipped > 0) distances(p, p) = 0;
      double found[max_lanes];
      workers[thread].warp(a[p], found, own, {}, skipped);
      for (Index lane = skipped; lane < count; ++lane) {
        const Index q = b_order[first + lane];
        distances(p, q) = found[lane];
        if (mirrored) distances(q, p) = found[lane];
      }
    }
  };
  for_long_tasks(execution, groups * chunks, threads, run);
}

template <class T>
void matrix(SeriesList<T> a, SeriesList<T> b, View<double> distances, const DtwOptions& options,
            const Execution& execution) {
  check_options(options);
  if (distances.rows != Index(a.size()) || distances.cols != Index(b.size()))
    refuse("distances must have shape (", a.size(), ", ", b.size(), "); got (", distances.rows,
           ", ", distances.cols, ")");
  if (a.empty() || b.empty()) return;
  const bool symmetric = is_symmetric(options);
  const Collection<T> rows(a, "A", a[0], "A", options.metric);
  if (a.data() == b.data() && a.size() == b.size())
    return fill(rows, rows, symmetric, distances, options, execution);
  const Collection<T> cols(b, "B", a[0], "A", options.metric);
  if (symmetric && b.size() < std::min<std::size_t>(a.size(), 8 * Lanes<T>::count()))
    return fill(cols, rows, false, distances.transposed(), options, execution);  // Fills the lanes.
  fill(rows, cols, false, distances, options, execution);
}

}  // namespace

void dtw_matrix(SeriesList<double> a, SeriesList<double> b, View<double> distances,
                const DtwOptions& options, const Execution& execution) {
  matrix(a, b, distances, options, execution);
}

void dtw_matrix(SeriesList<float> a, SeriesList<float> b, View<double> distances,
                const DtwOptions& options, const Execution& execution) {
  matrix(a, b, distances, options, execution);
}

}  // namespace pynmf
