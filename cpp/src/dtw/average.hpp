// Barycentre averaging (Petitjean, Ketterlin and Gancarski, 2011).
#pragma once

#include <vector>

#include "dtw/batch.hpp"

namespace pynmf::warping {

// A series that stands for others, in the precision in which it is warped.
template <class T>
class Center {
 public:
  template <class U>
  explicit Center(View<const U> start) : values_(start.rows * start.cols), dims_(start.cols) {
    for (Index i = 0; i < start.rows; ++i)
      for (Index k = 0; k < dims_; ++k) values_[i * dims_ + k] = T(start(i, k));
  }

  View<const T> view() const { return {values_.data(), Index(values_.size()) / dims_, dims_}; }

  // Moves each frame past the mean of those that it is matched with. The sum of costs cannot rise.
  void leap(SeriesList<T> members, const DtwOptions&, const Execution&);
  // Leaps until the sum falls by `tol` of itself or less. The last step goes just to the means.
  void settle(SeriesList<T> members, const DtwOptions&, Index max_iter, double tol,
              const Execution&);

 private:
  // Sets `shifts` to the way from each frame to the mean of its matches. Returns the root of the
  // sum of costs.
  double match(SeriesList<T> members, const DtwOptions&, const Execution&, Matrix& shifts) const;
  void move(const Matrix& shifts, double factor);

  std::vector<T> values_;
  Index dims_;
};

// A centre of the median length to start from.
template <class T>
Center<T> first_center(SeriesList<T> series, const DtwOptions&, const Execution&);

// Checks what averaging and clustering are given.
template <class T>
Collection<T> checked_group(SeriesList<T> series, const char* name, const DtwOptions& options,
                            Index max_iter, double tol);

// Whether a sum of costs has stopped falling, given its root before and after.
inline bool has_settled(double before, double after, double tol) {
  return after >= before * std::sqrt(std::max(1 - tol, 0.0));
}

// It is in range even if the squares are not.
double root_sum_of_squares(std::span<const double> distances);

}  // namespace pynmf::warping
