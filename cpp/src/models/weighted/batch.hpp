// What the weighted pass hands to its kernels. A line is a row or a column of X.
//
// Given the other factor G (rank x size), a line x has its own small problem: to find u >= 0 with
// x ~ y = G'u. A batch of lines is solved in step, with each line's unknowns in one lane of a
// vector. Its data has one of two layouts:
//
//   along    Vectors lie along each line. A sparse line is its stored entries, with the columns of
//            G that they meet.
//   across   A vector holds one entry of each line. Short lines then need no padding, and no sums
//            over lanes.
#pragma once

#include "linalg/tiles.hpp"

namespace pynmf::weighted {

// Lines that lie along are padded to a multiple of this, with zeros in the weights and in G.
template <class T>
constexpr Index line_step = 64 / sizeof(T);

// The least y, for x and G of at most 2. It keeps x / y^2 finite.
template <class T>
constexpr T least_prediction = sizeof(T) == 4 ? T(0x1p-56) : T(0x1p-200);

enum class Rule {
  keep,
  multiply,  // The parts, if any, are added to the numerator and the denominator.
  descend,
  guess,  // This and `solve` ignore the factor's values.
  solve,
  split,   // Fills the parts with the numerator and the denominator.
  expand,  // Fills the parts with the gradient and the Hessian (rank^2 x lines) of half the loss.
};

enum class Loss { none, before, after };  // When to measure it.

template <class T>
struct Line {
  const T* x;
  const T* weights;  // Null stands for ones.
  Index size;        // Of both.
  const T* g;
  Index stride;      // Between the rows of G.
  T gap_weight = 0;  // Of the entries marked by a weight of -1, which hold a guess.
};

template <class T>
struct Batch {
  Index first;  // The index of its first line.
  int count;
  Line<T> lines[line_step<T>];  // Across, the first one holds them all.
};

// What is done to every batch of a pass. The arrays have an entry for each component.
template <class T>
struct Job {
  Rule rule;
  Loss loss;
  Index rank;
  T beta;
  bool across, sparse;
  Index longest;  // The largest size of a Line.

  const T* totals;  // The sums of the rows of the whole G.
  // Half the penalty on u is sum_k l1_k u_k + l2_k u_k^2 / 2. The first `frozen` do not move.
  const T *l1, *l2;
  Index frozen;
  T sigma;     // To which the multiplicative update lifts a zero, under the squared loss.
  T exponent;  // Of the multiplicative update.
  Index turn;  // Unless it is negative, a coordinate at zero may wait for every third turn.

  // The factor (rank x lines) is u_k * scales_k. Only the components that are `written` change.
  View<double> factor, parts[2];
  View<const double> slopes;  // If there are any, they add to l1, line by line.
  const double *scales, *inverse_scales;
  const char* written;
};

template <class T>
struct BatchKernels {
  int lanes;  // The most lines in a batch.

  // out (rank x size) = the given rows of `items` (any x rank, padded to line_step), transposed.
  // `out` has room for the padded rank.
  void (*gather)(View<const T> items, const std::int32_t* indices, Index size, T* out);

  Index (*work_bytes)(const Job<T>&);
  // Returns half the loss, on request. `work` is cache-line aligned.
  double (*run)(const Job<T>&, const Batch<T>&, char* work);

  template <Isa>
  static const BatchKernels& compiled();
};

}  // namespace pynmf::weighted
