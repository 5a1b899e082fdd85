// Finds the candidates near one query, by tests that cost more and more: the coarse bound, the
// Keogh bound, its second pass, and the recurrence on the cells that can still lead to a low cost.
#pragma once

#include <vector>

#include "dtw/lanes.hpp"

namespace pynmf::warping {

using Neighbour = std::pair<double, Index>;  // A distance, or a bound on a cost, and its candidate.

// Where the segments of a coarse bound begin, and where the last ends. There are about
// density * sqrt(length). The end frames, whose boxes are the smallest, are segments of their own.
std::vector<Index> segment_edges(Index length, double density);

// The values of a series as [frame][dim]: itself, or a copy.
template <class T>
View<const T> contiguous(View<const T> series, Buffer<T>& copy);

// What keeps a bound valid despite rounding: a margin on each gap, and a factor on its cost.
struct Allowance {
  double margin, trust;
};

// What a cascade examines, and who keeps the results.
template <class T>
class Candidates {
 public:
  // A contiguous candidate, which may lie in `memory`.
  virtual View<const T> fetch(Index candidate, Buffer<T>& memory) = 0;
  // A distance above which no candidate is wanted. It never rises.
  virtual double worst() const = 0;
  // A distance above worst() may come too high.
  virtual void offer(Neighbour) = 0;

 protected:
  ~Candidates() = default;
};

// Keeps its memory between queries: use one for each thread.
template <class T>
class Cascade {
 public:
  // `lengths` are those that candidates have, rising.
  Cascade(Index dims, const std::vector<Index>& lengths, const DtwOptions& options);

  void set_query(View<const T> query);

  // The query's boxes, as [segment][dim], for means whose relative error is `error` at most.
  template <class U>
  std::vector<MeanBox<U>> mean_boxes(const std::vector<Index>& edges, double error) const;

  // The query's peaks and troughs in dimension k, highest first. Candidates must have its length.
  std::vector<Peak> peaks(Index k, double error);

  // A cost above which no candidate is within this distance, whatever the rounding.
  T limit(double distance) const;

  // Offers each candidate of the queue that may be wanted. They come with their coarse bounds, and
  // the queue is emptied.
  void run(std::vector<Neighbour>& queue, Candidates<T>& candidates, const Execution& execution);

 private:
  void join_windows(Index rows);
  template <class Better>
  void slide(View<const T> values, T* out, Index stride, Better better);
  Allowance allowance(double error) const;
  bool has_second_pass() const;
  bool admits(View<const T> candidate, T limit, std::size_t lane);
  void examine(std::span<const Neighbour> entries, double cut, Candidates<T>&, const Execution&);

  const std::vector<Index>& lengths_;
  const DtwOptions& options_;
  const DtwMetric metric_;
  const BoundKernels<T>& kernels_;
  Lanes<T> lanes_;

  View<const T> query_;
  double slack_ = 1;
  std::vector<Index> first_, last_, contenders_;  // The columns of each row, over all lengths.
  std::vector<T> lower_, upper_;
  Buffer<T> query_memory_, member_memory_[max_lanes], box_memory_[max_lanes];
  Envelope<T> second_boxes_[max_lanes];
  Index unpolled_ = 0;
};

}  // namespace pynmf::warping
