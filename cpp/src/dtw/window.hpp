// The cells that a path may visit.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "dtw/strip.hpp"

namespace pynmf::warping {

constexpr Index max_length = 1'000'000'000;

void check_options(const DtwOptions& options);
// For a call that takes only a band and a penalty.
void check_plain_options(const DtwOptions& options, const char* call);

// Whether swapping the series keeps the cost.
inline bool is_symmetric(const DtwOptions& options) {
  return options.steps != DtwSteps::asymmetric && !options.open_begin && !options.open_end;
}

// Whether the paths are those of symmetric steps, from corner to corner between two diagonals.
inline bool suits_diagonals(const DtwOptions& options) {
  return is_symmetric(options) && options.max_slope == 0;
}

// Under symmetric2 the weights of a path from the first cell grow with its end, so that the least
// total would favour early ends.
inline bool normalises_ends(const DtwOptions& options) {
  return options.open_end && !options.open_begin && options.steps == DtwSteps::symmetric2;
}

// The best of the ends that a path is offered, and of equals the first.
struct BestEnd {
  // For the cell of the last row at time i + j.
  void offer(double total, Index at, const DtwOptions& options) {
    const double own = normalises_ends(options) ? total / double(at + 2) : total;
    if (own < score) *this = {total, own, at};
  }
  double cost = infinity<double>, score = infinity<double>;
  Index time = 0;
};

// The Sakoe-Chiba band within the matrix: -below <= j - i <= above.
struct Reach {
  Reach(Index rows, Index cols, Index radius) {
    if (radius < 0 || radius > max_length) radius = max_length;
    below = std::min(radius + std::max<Index>(rows - cols, 0), rows - 1);
    above = std::min(radius + std::max<Index>(cols - rows, 0), cols - 1);
  }
  Index diagonals() const { return below + above + 1; }
  Index below, above;
};

// The most cells of that band that a frame of the longer series is in.
inline Index breadth(Index rows, Index cols, Index radius) {
  return std::min({Reach(rows, cols, radius).diagonals(), rows, cols});
}

// Row i holds the columns from first(i) to last(i). Neither bound ever falls.
class Window {
 public:
  // Throws if no path fits.
  Window(Index rows, Index cols, const DtwOptions& options);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index first(Index i) const {
    return curved() ? bounds_[2 * i] : std::max<Index>(i - reach_.below, 0);
  }
  Index last(Index i) const {
    return curved() ? bounds_[2 * i + 1] : std::min(i + reach_.above, cols_ - 1);
  }
  // The most columns in a row.
  Index width() const { return last(rows_ / 2) - first(rows_ / 2) + 1; }
  // Whether there is an Itakura band. Without one, the band looks the same from every strip.
  bool curved() const { return !bounds_.empty(); }

  // Times for the strip of `height` rows from `row`, as in Strip.
  struct Times {
    Index begin, end, free_begin, free_end;
  };
  Times times(Index row, Index height) const {
    const Index bottom = std::min(row + height, rows_) - 1;
    // Two steps early, to read the diagonal cells from the edge; one late, to write the edge.
    return {row ? row + first(row) - 2 : 0, bottom + last(bottom) + 2,
            first(bottom) ? bottom + first(bottom) : 0,
            last(row) < cols_ - 1 ? row + last(row) + 1 : rows_ + cols_};
  }

  // Row i is inside the band from time first_time(i) to last_time(i). Without a curve, these
  // ignore the sides of the matrix, so that they rise by two a row.
  Index first_time(Index i) const {
    return i + (curved() ? first(std::min(i, rows_ - 1)) : i - reach_.below);
  }
  Index last_time(Index i) const {
    return i + (curved() ? last(std::min(i, rows_ - 1)) : i + reach_.above);
  }

 private:
  void fit_parallelogram(double max_slope);
  bool admits_path(const DtwOptions& options) const;

  Index rows_, cols_;
  Reach reach_;
  std::vector<std::int32_t> bounds_;  // The first and last column of each row of an Itakura band.
};

// Roughly how many cycles a strip kernel takes over a window.
struct Effort {
  template <class T>
  Effort(const StripKernel<T>& kernel, const Window& window, Index dims) {
    const Window::Times middle = window.times(window.rows() / 2, kernel.height);
    const double strips = double((window.rows() - 1) / kernel.height + 1);
    const double steps = strips * double(middle.end - middle.begin + 4);
    const double vectors = double(window.rows() * (window.width() + kernel.lanes)) / kernel.lanes;
    // A step waits for the one before it, unless local costs keep it busy.
    in_place = steps * double(7 + dims * kernel.registers);
    // Fewer rows at once share fewer loads.
    by_rows = steps * (7 + 6 * kernel.registers) +
              vectors * double(dims) * (kernel.registers < 4 ? 1.4 : 1);
    large = dims >= 32 || (dims > 1 && by_rows < in_place);
  }
  double for_one_pair() const { return large ? by_rows : in_place; }

  double in_place, by_rows;  // The two ways to fill a tile.
  bool large;                // Whether one pair should take the second.
};

}  // namespace pynmf::warping
