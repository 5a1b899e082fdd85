// Exact nearest neighbours. The candidates' segment means are found once, and give each query a
// coarse bound on all of them. A block of queries shares each reading of the means. The cascade
// examines the candidates that the bound leaves.
#include <deque>
#include <limits>

#include "dtw/batch.hpp"
#include "dtw/cascade.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

using namespace warping;

// The means of the candidates' segments, in tiles. A segment that a candidate does not fill is NaN.
template <class T>
class Means {
 public:
  // More segments take longer to find, which many queries repay.
  Means(const Collection<T>& candidates, Index queries, const Execution& execution)
      : edges(segment_edges(std::lround(candidates.mean_length()), queries < 16 ? 1 : 2)),
        size((edges.size() - 1) * candidates.dims()),
        values_(round_up(candidates.size(), tile_candidates) * size) {
    const Index tiles = values_.size() / (size * tile_candidates);
    const double flops = 4.0 * double(candidates.size() * edges.back() * candidates.dims());
    parallel_for(execution, tiles, team_size(execution, tiles, flops), [&](Index index, int) {
      const Index first = index * tile_candidates;
      T* const tile = &values_[first * size];
      std::fill_n(tile, size * tile_candidates, std::numeric_limits<T>::quiet_NaN());
      for (Index q = first; q < std::min(first + tile_candidates, candidates.size()); ++q)
        summarise(candidates[q], tile + (q - first));
    });
  }

  // The tile that begins with this candidate.
  const T* tile(Index first) const { return &values_[first * size]; }
  // Relative to the largest value in a segment.
  double error() const {
    return 4 * (std::sqrt(double(edges.back())) * 0x1p-52 + std::numeric_limits<T>::epsilon());
  }

  const std::vector<Index> edges;
  const Index size;  // How many means a candidate has.

 private:
  void summarise(View<const T> series, T* out) const {
    for (std::size_t end = 1; end < edges.size() && edges[end] <= series.rows; ++end) {
      const double share = 1 / double(edges[end] - edges[end - 1]);
      for (Index k = 0; k < series.cols; ++k, out += tile_candidates) {
        double mean = 0;
        for (Index j = edges[end - 1]; j < edges[end]; ++j) mean += share * series(j, k);
        *out = T(mean);
      }
    }
  }

  Buffer<T> values_;
};

// Adds an entry to a heap of the `most` least ones.
void keep_least(std::vector<Neighbour>& heap, Neighbour entry, Index most) {
  heap.push_back(entry);
  std::ranges::push_heap(heap);
  if (Index(heap.size()) <= most) return;
  std::ranges::pop_heap(heap);
  heap.pop_back();
}

// The search for one query at a time.
template <class T>
class Search final : Candidates<T> {
 public:
  Search(const Collection<T>& candidates, const Means<T>& means, const std::vector<Index>& lengths,
         Index k, const DtwOptions& options)
      : candidates_(candidates),
        means_(means),
        k_(k),
        metric_(make_problem<T>(candidates.dims(), options).metric),
        cascade_(candidates.dims(), lengths, options) {}

  void start(View<const T> query) {
    cascade_.set_query(query);
    boxes_ = cascade_.template mean_boxes<T>(means_.edges, means_.error());
    bounds_.reserve(round_up(candidates_.size(), tile_candidates));
    best_.clear();
  }

  void bound_tile(Index first) {
    kernels_.coarse(means_.tile(first), boxes_.data(), means_.size, metric_, &bounds_[first]);
  }

  // The k nearest, in no order, once their tiles have been bounded.
  const std::vector<Neighbour>& finish(Index begin, Index end, const Execution& execution) {
    const T* const bounds = bounds_.data();
    // The few lowest bounds give a limit, which keeps most of the others out of the queue.
    const Index few = k_ + 2 * Lanes<T>::count() - 1;
    for (Index q = begin; q < end; ++q)
      if (Index(queue_.size()) < few || bounds[q] < queue_.front().first)
        keep_least(queue_, {bounds[q], q}, few);
    const Neighbour last = queue_.front();
    std::ranges::sort_heap(queue_);
    cascade_.run(queue_, *this, execution);

    const T limit = cascade_.limit(worst());
    for (Index q = begin; q < end; ++q)
      if (bounds[q] <= limit && Neighbour(bounds[q], q) > last) queue_.emplace_back(bounds[q], q);
    cascade_.run(queue_, *this, execution);
    return best_;
  }

 private:
  View<const T> fetch(Index candidate, Buffer<T>& memory) override {
    return contiguous(candidates_[candidate], memory);
  }
  double worst() const override {
    return Index(best_.size()) == k_ ? best_.front().first : infinity<double>;
  }
  void offer(Neighbour neighbour) override { keep_least(best_, neighbour, k_); }

  const Collection<T>& candidates_;
  const Means<T>& means_;
  const BoundKernels<T>& kernels_ = kernels<BoundKernels<T>>();
  const Index k_;
  const DtwMetric metric_;
  Cascade<T> cascade_;
  std::vector<MeanBox<T>> boxes_;
  Buffer<T> bounds_;
  std::vector<Neighbour> queue_, best_;
};

template <class T>
void nearest(SeriesList<T> query_list, SeriesList<T> candidate_list, View<Index> indices,
             View<double> distances, const DtwOptions& options, const Execution& execution) {
  check_options(options);
  const Index k = indices.cols, count = query_list.size();
  if (k < 1 || k > Index(candidate_list.size()))
    refuse("k must be from 1 to the number of candidates, ", candidate_list.size(), "; got ", k);
  if (indices.rows != count || distances.rows != count || distances.cols != k)
    refuse("indices and distances must both have shape (", count, ", ", k, ")");
  if (count == 0) return;
  const Collection<T> queries(query_list, "queries", query_list[0], "queries", options.metric);
  const Collection<T> candidates(candidate_list, "candidates", query_list[0], "queries",
                                 options.metric);
  check_lengths(queries, candidates, options);
  std::vector<Index> lengths;
  for (const Index q : candidates.by_length())
    if (lengths.empty() || lengths.back() != candidates[q].rows)
      lengths.push_back(candidates[q].rows);

  // Pruning saves most of the work. Only with few queries are their candidates shared out.
  const Index pairs = count * candidates.size();
  const int threads =
      team_size(execution, pairs, flops_per_pair(queries, candidates, options) * double(pairs) / 4);
  const Index shares = std::min((threads + count - 1) / count, candidates.size());
  const Means<T> means(candidates, count, execution);
  // Blocks pay once the means leave the cache.
  const Index block = std::clamp<Index>(
      std::min(count / (4 * threads), candidates.size() * means.size >> 17), 1, 8);
  std::deque<Search<T>> searches;
  for (Index slot = 0; slot < threads * block; ++slot)
    searches.emplace_back(candidates, means, lengths, k, options);
  std::vector<std::vector<Neighbour>> found(count * shares);
  std::vector<Index> order = queries.by_length();
  std::ranges::reverse(order);
  const auto run = [&](Index task, int thread, const Execution& own) {
    const Index first = task / shares * block, size = std::min(block, count - first),
                share = task % shares;
    const Index begin = candidates.size() * share / shares,
                end = candidates.size() * (share + 1) / shares;
    const auto search = searches.begin() + thread * block;
    for (Index p = 0; p < size; ++p) search[p].start(queries[order[first + p]]);
    for (Index q = begin - begin % tile_candidates; q < end; q += tile_candidates) {
      if (q % 4096 == 0) own.poll();
      for (Index p = 0; p < size; ++p) search[p].bound_tile(q);
    }
    for (Index p = 0; p < size; ++p)
      found[order[first + p] * shares + share] = search[p].finish(begin, end, own);
  };
  for_long_tasks(execution, ((count - 1) / block + 1) * shares, threads, run);

  for (Index p = 0; p < count; ++p) {
    std::vector<Neighbour>& all = found[p * shares];
    for (Index share = 1; share < shares; ++share)
      std::ranges::copy(found[p * shares + share], std::back_inserter(all));
    std::ranges::sort(all);
    for (Index place = 0; place < k; ++place)
      std::tie(distances(p, place), indices(p, place)) = all.at(place);
  }
}

}  // namespace

void dtw_nearest(SeriesList<double> queries, SeriesList<double> candidates, View<Index> indices,
                 View<double> distances, const DtwOptions& options, const Execution& execution) {
  nearest(queries, candidates, indices, distances, options, execution);
}

void dtw_nearest(SeriesList<float> queries, SeriesList<float> candidates, View<Index> indices,
                 View<double> distances, const DtwOptions& options, const Execution& execution) {
  nearest(queries, candidates, indices, distances, options, execution);
}

}  // namespace pynmf
