// Drives the kernel over one pair: in slabs of time, on several threads, and back along the path.
//
// A cell depends only on the k rows above it over the last k times. So, given the state of the
// strips at one time (a frontier), any part of the next slab can be computed alone, at the price of
// a triangle of cells above it. That one fact gives both
//   - threads: each takes some rows of a slab, and repeats the triangle above them;
//   - paths in little memory: keep a frontier now and then, and on the way back compute again only
//     the triangle between the path and the frontier before it.
// Given a ceiling on the cost, a strip that holds and receives only higher totals sits a slab out.
#pragma once

#include "dtw/scratch.hpp"
#include "dtw/window.hpp"

namespace pynmf::warping {

// A slab's edge and its part of b stay in the first-level cache.
constexpr Index longest_slab = 1024;

// How many threads pay for a pair with this many cells at a time.
int threads_for_pair(Index span, Index dims, const Execution& execution);

template <class T>
class Sweep {
 public:
  // Two series, as Frames gives them.
  Sweep(View<const T> a, View<const T> b, const DtwOptions& options, bool along_frames,
        const Execution& execution);
  Sweep(View<const T> costs, const DtwOptions& options, const Execution& execution);

  // The cost, and the path if the cost is finite. Call it once. A ceiling must be no less than the
  // cost, with closed ends and no negative local costs.
  DtwResult solve(bool with_path, T ceiling = infinity<T>);

 private:
  struct Cell {
    Index row, time;
  };
  struct Range {
    Index begin, end;
    Index size() const { return std::max<Index>(end - begin, 0); }
  };
  // The state of the strips that are under way at a time.
  struct Frontier {
    Index time = 0;
    Index first_strip = 0;
    T* states = nullptr;
  };
  // The moves of consecutive strips. Strip s keeps those of time t in the vector
  // origins[s - first_strip] + t / moves_per_word.
  struct Moves {
    Index first_strip;
    const Index* origins;
    MoveWord<T>* words;
  };

  Sweep(Index rows, Index cols, Problem<T> problem, const DtwOptions&, const Execution&);

  Range times(Index strip, Range slab, Cell target) const;
  Range strips(Range slab, Cell target) const;
  Index slot(Index row) const;
  void fill_band(Index row, T* band) const;

  void advance(const Frontier& from, Frontier& to, Cell target, const Moves* moves);
  void run_slab(const Frontier& from, Frontier& to, Cell target, const Moves* moves);
  void run_strips(const Frontier& from, const Frontier& to, Range all, Range own, Cell target,
                  const Moves* moves);
  bool above_ceiling(const T* totals, Index count) const;
  void check_costs(const Strip<T>& strip) const;

  void trace(const Frontier& from, Cell& cell, Index memory);
  void trace_moves(const Frontier& from, Cell& cell, Index words);
  bool found_end(Cell& cell);

  const DtwOptions& options_;
  const Execution& execution_;
  const Window window_;
  Problem<T> problem_;
  const StripKernel<T>& kernel_;
  const int height_shift_;  // log2 of the rows in a strip.
  const Index state_size_;
  Index slab_length_ = longest_slab;
  Scratch<T, 2048> packed_;
  alignas(64) T band_[2 * max_slots];

  T ceiling_ = infinity<T>;
  bool searching_ = true;  // Until the first pass has found where the path ends.
  BestEnd end_;
  DtwResult result_;
};

}  // namespace pynmf::warping
