// The kernel for a pair with only a few cells in a row: a very narrow band, or a very short series.
//
// There each cell waits for the one before it, and a lane shift would lengthen that wait. So a row
// is kept in scalar registers. It serves plain() problems with closed ends.
#pragma once

#include "dtw/strip.hpp"

namespace pynmf::warping {

constexpr int slim_width = 5;

// Cell w of row i is in column w, or if the rows slide in column i + w - below.
template <class T>
struct Slim {
  View<const T> a, b;
  bool along_frames, slides;
  bool swapped;  // The caller's a is b here, which turns the ties around.
  Index width, below;
  std::uint16_t* moves;  // If not null, gets a word for each row, with cell w from bit 2w.
};

template <class T>
struct SlimKernel {
  // Takes `totals` from those of row begin - 1 to those of row end - 1.
  void (*advance)(const Slim<T>&, Index begin, Index end, T* totals);

  template <Isa>
  static const SlimKernel& compiled();
};

// The cost, and the path if the cost is finite.
template <class T>
DtwResult solve_slim(View<const T> a, View<const T> b, Index radius, bool along_frames,
                     bool with_path, const Execution& execution);

}  // namespace pynmf::warping
