// Exact nearest neighbours. Candidates are tried in the order of their lower bounds, a few at a
// time, and only on the cells through which a path can still beat the k-th best so far.
#include <deque>
#include <limits>

#include "dtw/batch.hpp"
#include "dtw/lanes.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

using namespace warping;
using Neighbour = std::pair<double, Index>;  // A distance, or a bound on a cost, and its candidate.

// The values of a series as [frame][dim].
template <class T>
const T* contiguous(View<const T> series, std::vector<T>& copy) {
  if (series.row_stride == series.cols && (series.col_stride == 1 || series.cols == 1))
    return series.data;
  copy.resize(series.rows * series.cols);
  for (Index i = 0; i < series.rows; ++i)
    for (Index k = 0; k < series.cols; ++k) copy[i * series.cols + k] = series(i, k);
  return copy.data();
}

// One thread's searches.
template <class T>
class Search {
 public:
  Search(const Collection<T>& candidates, const std::vector<Index>& lengths, Index k,
         const DtwOptions& options)
      : candidates_(candidates),
        lengths_(lengths),
        k_(k),
        options_(options),
        metric_(make_problem<T>(candidates.dims(), options).metric),
        lanes_(candidates.dims(), options) {}

  // The k nearest of the candidates from `begin` to `end`, in no order.
  const std::vector<Neighbour>& run(View<const T> query, Index begin, Index end,
                                    const Execution& execution) {
    const Envelope<T> envelope = enclose(query);
    best_.clear();
    const double ceiling = rank(query, envelope, begin, end, execution);
    for (auto next = queue_.begin(); next != queue_.end();) {
      const T limit = this->limit(query, ceiling);
      View<const T> members[max_lanes];
      std::size_t count = 0;
      const auto first = next;
      for (; int(count) < lanes_.count() && next != queue_.end() && !(next->first > limit); ++next)
        members[count++] = candidates_[next->second];
      if (count == 0) break;
      double distances[max_lanes];
      lanes_.assign({members, count});
      lanes_.warp(query, distances, execution, {limit, envelope});
      for (std::size_t lane = 0; lane < count; ++lane) offer({distances[lane], first[lane].second});
    }
    return best_;
  }

 private:
  // The box around the frames of the query that each frame of any candidate can meet.
  Envelope<T> enclose(View<const T> query) {
    const Index dims = query.cols, cols = lengths_.back();
    if (query.rows != rows_) join_windows(query.rows);
    // Where a path may skip frames of the candidate, nothing is known.
    const bool skips = !is_symmetric(options_);
    lower_.assign(cols * dims, -infinity<T>);
    upper_.assign(cols * dims, infinity<T>);
    for (Index k = 0; k < dims && !skips; ++k) {
      slide(query.block(0, k, query.rows, 1), &lower_[k], dims, std::less<T>());
      slide(query.block(0, k, query.rows, 1), &upper_[k], dims, std::greater<T>());
    }
    return {lower_.data(), upper_.data()};
  }

  void join_windows(Index rows) {
    first_.assign(rows, max_length);
    last_.assign(rows, 0);
    for (const Index cols : lengths_) {
      const Window window(rows, cols, options_);
      for (Index i = 0; i < rows; ++i) {
        first_[i] = std::min(first_[i], window.first(i));
        last_[i] = std::max(last_[i], window.last(i));
      }
    }
    rows_ = rows;
  }

  // For each column, the best of the values whose rows hold it.
  template <class Better>
  void slide(View<const T> values, T* out, Index stride, Better better) {
    contenders_.resize(rows_);
    Index front = 0, back = 0;
    for (Index i = 0, j = 0; j < lengths_.back(); ++j) {
      for (; i < rows_ && first_[i] <= j; ++i) {
        while (back > front && !better(values(contenders_[back - 1], 0), values(i, 0))) --back;
        contenders_[back++] = i;
      }
      while (front < back && last_[contenders_[front]] < j) ++front;
      if (front < back) out[j * stride] = values(contenders_[front], 0);
    }
  }

  // Queues the candidates by their lower bounds. Returns a cost that k of them do not exceed.
  double rank(View<const T> query, Envelope<T> envelope, Index begin, Index end,
              const Execution& execution) {
    const auto total = kernels<BoundKernels<T>>().total;
    const T* own = contiguous(query, query_copy_);
    queue_.clear();
    diagonals_.clear();
    for (Index q = begin; q < end; ++q) {
      if (q % 256 == 255) execution.poll();
      const View<const T> candidate = candidates_[q];
      const T* values = contiguous(candidate, copy_);
      const Index size = candidate.rows * candidate.cols;
      queue_.emplace_back(total(values, size, envelope, metric_), q);
      if (candidate.rows == query.rows && metric_ != DtwMetric::euclidean)
        diagonals_.push_back(total(values, size, {own, own}, metric_));
    }
    double ceiling = infinity<double>;
    if (Index(diagonals_.size()) >= k_) {
      std::ranges::nth_element(diagonals_, diagonals_.begin() + k_ - 1);
      ceiling = diagonals_[k_ - 1] * (options_.steps == DtwSteps::symmetric2 ? 2.0 : 1.0);
    }
    const T limit = this->limit(query, ceiling);
    std::erase_if(queue_, [&](Neighbour entry) { return entry.first > limit; });
    std::ranges::sort(queue_);
    return ceiling;
  }

  // A cost above which no candidate is among the nearest, whatever the rounding.
  T limit(View<const T> query, double ceiling) const {
    double distance = to_distance(ceiling, options_.metric);
    if (Index(best_.size()) == k_) distance = std::min(distance, best_.front().first);
    distance = std::max(distance, 2 * least_safe<T>);
    const double terms = double(query.rows + lengths_.back()) * double(query.cols) + 8;
    const double slack = std::exp(4 * terms * std::numeric_limits<T>::epsilon());
    if (distance * slack > most_safe<T> / 2) return infinity<T>;
    return T(slack * (options_.metric == DtwMetric::squared ? distance * distance : distance));
  }

  void offer(Neighbour neighbour) {
    best_.push_back(neighbour);
    std::ranges::push_heap(best_);
    if (Index(best_.size()) <= k_) return;
    std::ranges::pop_heap(best_);
    best_.pop_back();
  }

  const Collection<T>& candidates_;
  const std::vector<Index>& lengths_;  // Those of the candidates, rising.
  const Index k_;
  const DtwOptions& options_;
  const DtwMetric metric_;
  Lanes<T> lanes_;

  Index rows_ = 0;
  std::vector<Index> first_, last_, contenders_;
  std::vector<T> lower_, upper_, diagonals_, copy_, query_copy_;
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
  std::deque<Search<T>> searches;
  for (int thread = 0; thread < threads; ++thread)
    searches.emplace_back(candidates, lengths, k, options);
  std::vector<std::vector<Neighbour>> found(count * shares);
  const std::vector<Index> order = queries.by_length();
  const auto run = [&](Index task, int thread, const Execution& own) {
    const Index p = order[count - 1 - task / shares], share = task % shares,
                all = candidates.size();
    found[p * shares + share] =
        searches[thread].run(queries[p], all * share / shares, all * (share + 1) / shares, own);
  };
  for_long_tasks(execution, count * shares, threads, run);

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
