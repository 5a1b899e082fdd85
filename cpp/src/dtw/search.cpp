// The windows of a long series that are nearest to a pattern.
//
// One round finds lower bounds for all windows, and examines the most promising of each
// stretch. That leaves a low limit for a second round, which examines the rest.
#include <atomic>
#include <deque>
#include <limits>
#include <mutex>
#include <set>

#include "dtw/batch.hpp"
#include "dtw/cascade.hpp"
#include "dtw/window_kernels.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

using namespace warping;

// Takes up to k windows, each the nearest of those that start `spacing` or more from the ones
// taken.
std::vector<Neighbour> spread_out(std::vector<Neighbour>& windows, Index k, Index spacing) {
  std::ranges::sort(windows);
  std::vector<Neighbour> taken;
  std::set<Index> starts;
  for (auto window = windows.begin(); window != windows.end() && Index(taken.size()) < k;
       ++window) {
    const auto near = starts.upper_bound(window->second - spacing);
    if (near != starts.end() && *near < window->second + spacing) continue;
    starts.insert(window->second);
    taken.push_back(*window);
  }
  return taken;
}

// The windows that may be among the k matches. All threads share it.
class Matches {
 public:
  Matches(Index k, Index length) : k_(k), length_(length) {}

  double worst() const { return worst_; }

  // No match overlaps two windows that start 2 * length - 1 apart. So with k such windows, one is
  // free whenever a match is chosen, and no match is worse than the worst of them.
  void offer(Neighbour window) {
    if (window.first > worst_) return;
    const std::lock_guard lock(mutex_);
    found_.push_back(window);
    if (found_.size() < next_review_) return;
    const std::vector<Neighbour> apart = spread_out(found_, k_, 2 * length_ - 1);
    if (Index(apart.size()) == k_) worst_ = std::min(worst(), apart.back().first);
    std::erase_if(found_, [&](Neighbour entry) { return entry.first > worst_; });
    next_review_ = found_.size() * 5 / 4;
  }

  std::vector<DtwMatch> best() {
    std::vector<DtwMatch> matches;
    for (const auto& [distance, start] : spread_out(found_, k_, length_))
      matches.push_back({start, distance});
    return matches;
  }

 private:
  const Index k_, length_;
  std::atomic<double> worst_ = infinity<double>;
  std::mutex mutex_;
  std::vector<Neighbour> found_;
  std::size_t next_review_ = 0;
};

template <class T>
Windows<T> windows_of(View<const T> series, Index length, bool normalize) {
  const int exponent = std::ilogb(std::max(largest_magnitude(series), 0x1p-550));
  return {series, length, std::ldexp(1.0, 470 - exponent), normalize};
}

// One thread's part of a search.
template <class T>
class Scanner final : Candidates<T> {
 public:
  Scanner(View<const T> pattern, const Windows<T>& windows, const DtwOptions& options,
          Matches& matches)
      : windows_(windows),
        matches_(matches),
        lengths_{windows.length},
        radius_(Reach(windows.length, windows.length, options.radius).above),
        cascade_(pattern.cols, lengths_, options),
        segments_(pattern.cols),
        memory_(windows.memory()) {
    cascade_.set_query(prepared(windows_of(pattern, pattern.rows, windows.normalize), 0, pattern_));
    // A variance is a sum of m squares, each up to m times as large as itself.
    const double m = double(windows.length);
    const double error = 8 * (m * m * 0x1p-52 + std::numeric_limits<T>::epsilon());
    const std::vector<Index> edges = segment_edges(windows.length, 1);
    const auto boxes = cascade_.template mean_boxes<double>(edges, error);
    for (Index k = 0; k < pattern.cols; ++k) {
      for (std::size_t s = 0; s + 1 < edges.size(); ++s)
        segments_[k].push_back(
            {edges[s + 1], 1 / double(edges[s + 1] - edges[s]), boxes[s * pattern.cols + k]});
      peaks_.push_back(cascade_.peaks(k, error));
    }
  }

  // The first round, over `count` windows. Queues those that are left for the second.
  void scan(Index first, Index count, std::vector<Neighbour>& queue, const Execution& execution) {
    double* const bounds = find_bounds(first, count, execution);
    const Index stretch = (count - 1) / 8 + 1;
    for (Index s = 0; s < count; s += stretch) {
      double* const lowest = std::min_element(bounds + s, bounds + std::min(s + stretch, count));
      queue.emplace_back(*lowest, first + (lowest - bounds));
      *lowest = std::numeric_limits<double>::quiet_NaN();  // It is not queued again.
    }
    examine(queue, execution);
    const double limit = cascade_.limit(worst());
    for (Index s = 0; s < count; ++s)
      if (bounds[s] <= limit) queue.emplace_back(bounds[s], first + s);
  }

  void examine(std::vector<Neighbour>& queue, const Execution& execution) {
    cascade_.run(queue, *this, execution);
  }

 private:
  double* find_bounds(Index first, Index count, const Execution& execution) {
    const Index m = windows_.length;
    const double limit = cascade_.limit(worst());
    double* const bounds = bounds_.reserve(count + tile_candidates);
    for (Index s = 0; s < count; s += m) {
      const Index size = std::min(m, count - s);
      std::fill_n(bounds + s, size + tile_candidates, 0.0);
      for (Index k = 0; k < windows_.series.cols; ++k) {
        if (s % 1024 < m) execution.poll();
        const Outline outline{k,
                              radius_,
                              segments_[k].data(),
                              segments_[k].data() + segments_[k].size(),
                              peaks_[k].data(),
                              peaks_[k].data() + peaks_[k].size()};
        kernels_.add_bounds(windows_, first + s, size, outline, limit, memory_.data(), bounds + s);
      }
    }
    return bounds;
  }

  View<const T> prepared(const Windows<T>& windows, Index start, Buffer<T>& copy) {
    const Index rows = windows.length, dims = windows.series.cols;
    if (!windows.normalize) return contiguous(windows.series.block(start, 0, rows, dims), copy);
    kernels_.standardise(windows, start, memory_.data(), copy.reserve(rows * dims));
    return {copy.data(), rows, dims};
  }

  View<const T> fetch(Index start, Buffer<T>& memory) override {
    return prepared(windows_, start, memory);
  }
  double worst() const override { return matches_.worst(); }
  void offer(Neighbour window) override { matches_.offer(window); }

  const Windows<T>& windows_;
  Matches& matches_;
  const WindowKernels<T>& kernels_ = kernels<WindowKernels<T>>();
  const std::vector<Index> lengths_;
  const Index radius_;
  Cascade<T> cascade_;
  std::vector<std::vector<Segment>> segments_;  // For each dimension.
  std::vector<std::vector<Peak>> peaks_;
  Buffer<double> memory_, bounds_;
  Buffer<T> pattern_;
};

template <class T>
std::vector<DtwMatch> search(View<const T> pattern, View<const T> series,
                             const DtwSearchOptions& options, const Execution& execution) {
  check_plain_options(options.warp, "dtw_search");
  if (options.k < 1) refuse("k must be at least 1; got ", options.k);
  check_shape(pattern.rows, pattern.cols, {"pattern"});
  check_shape(series.rows, series.cols, {"series"});
  check_same_dims(pattern.cols, {"pattern"}, series.cols, {"series"});
  if (pattern.rows > series.rows)
    refuse("pattern is longer than series: it has ", pattern.rows, " frames against ", series.rows);
  check_finite(pattern, {"pattern"});
  check_finite(series, {"series"});

  const Index m = pattern.rows, count = series.rows - m + 1;
  const Windows<T> windows = windows_of(series, m, options.normalize);
  // A task takes a chunk of windows. Rounds alternate by waves of chunks, which bounds the queues.
  const Index chunk = round_up(std::min<Index>(count / 64 + 1, 1 << 14), m), wave = 256 * chunk;
  const int threads =
      team_size(execution, (count - 1) / chunk + 1, double(count) * double(m * series.cols));
  Matches matches(options.k, m);
  std::deque<Scanner<T>> scanners;
  for (int thread = 0; thread < threads; ++thread)
    scanners.emplace_back(pattern, windows, options.warp, matches);

  for (Index begin = 0; begin < count; begin += wave) {
    const Index tasks = (std::min(wave, count - begin) - 1) / chunk + 1;
    std::vector<std::vector<Neighbour>> queues(tasks);
    for_long_tasks(execution, tasks, threads, [&](Index task, int thread, const Execution& own) {
      const Index first = begin + task * chunk;
      scanners[thread].scan(first, std::min(chunk, count - first), queues[task], own);
    });
    for_long_tasks(execution, tasks, threads, [&](Index task, int thread, const Execution& own) {
      scanners[thread].examine(queues[task], own);
    });
  }
  return matches.best();
}

}  // namespace

std::vector<DtwMatch> dtw_search(View<const double> pattern, View<const double> series,
                                 const DtwSearchOptions& options, const Execution& execution) {
  return search(pattern, series, options, execution);
}

std::vector<DtwMatch> dtw_search(View<const float> pattern, View<const float> series,
                                 const DtwSearchOptions& options, const Execution& execution) {
  return search(pattern, series, options, execution);
}

}  // namespace pynmf
