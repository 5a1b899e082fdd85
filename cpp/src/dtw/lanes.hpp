// Warps one series against a few others at once, one in each lane of the kernel.
#pragma once

#include <vector>

#include "dtw/bounds.hpp"
#include "dtw/window.hpp"
#include "runtime/memory.hpp"

namespace pynmf::warping {

constexpr int max_lanes = 16;

// Series of up to this length keep all their totals in the cache, and so can share lanes for paths.
constexpr Index longest_traced = 160;

// Lets a search skip the cells through which no path can cost `limit` or less.
template <class T>
struct Pruning {
  T limit = infinity<T>;
  Envelope<T> envelope = {};
  // If not null, each member's boxes of the second pass, for an a that is contiguous.
  const Envelope<T>* second_boxes = nullptr;
};

// Keeps its memory between calls: use one for each thread. Series are as Frames gives them.
template <class T>
class Lanes {
 public:
  Lanes(Index dims, const DtwOptions& options);

  static int count() { return kernels<StripKernels<T>>().pairs.lanes; }

  // Takes up to count() series as b.
  void assign(SeriesList<T> members);

  // The distance from a to each member from `first` on. One whose cost is above the limit may come
  // out too high.
  void warp(View<const T> a, double* distances, const Execution&, Pruning<T> = {}, Index first = 0);

  // Sets a result for each member, as solve_pair does with a path.
  void paths(View<const T> a, DtwResult* results, const Execution&);

 private:
  void plan(Index rows);
  void pack_members();
  void run(View<const T> a, T* costs, const Execution&, Pruning<T>, View<T> totals = {});
  bool trace_together(View<const T> a, DtwResult* results, const Execution&);
  Index run_pruned(Strip<T>& strip, Index& live_end, const T* limits);
  void fill_limits(View<const T> a, Pruning<T>);
  void read_costs(const Strip<T>& last, T* costs) const;

  const DtwOptions& options_;
  const StripKernel<T>& kernel_;
  const BoundKernels<T>& bounds_;
  Problem<T> problem_;
  std::vector<View<const T>> members_;
  bool packed_ = false;

  // The plan for one length of a, and one set of lengths of b.
  Index rows_ = 0, shortest_ = 0;
  alignas(64) T lengths_[max_lanes] = {};
  std::vector<Window> windows_;
  std::vector<Window::Times> times_;  // Of each strip, over all lanes.
  Buffer<T> bands_;
  bool alone_[max_lanes] = {};  // Whether a pair's route adds in another order than lanes do.
  bool narrow_ = false;         // Whether the diagonal kernel serves.
  double effort_ = 0, effort_alone_ = 0;

  Buffer<T> a_, b_, edge_, tap_, tails_, limits_, totals_;
  double unpolled_ = 0;
};

}  // namespace pynmf::warping
