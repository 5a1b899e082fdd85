// What the calls on many series share.
#pragma once

#include <functional>
#include <vector>

#include "dtw/series.hpp"

namespace pynmf::warping {

// Series that have been checked, as Frames gives them.
template <class T>
class Collection {
 public:
  // All must have frames of the size of `model`'s, which the caller calls `model_name`[0].
  Collection(SeriesList<T> series, const char* name, View<const T> model, const char* model_name,
             DtwMetric metric);

  Index size() const { return views_.size(); }
  Index dims() const { return views_[0].cols; }
  View<const T> operator[](Index i) const { return views_[i]; }
  double mean_length() const { return mean_length_; }
  Name name(Index i) const { return {name_, i}; }
  // The indices, shortest series first.
  std::vector<Index> by_length() const;

 private:
  const char* name_;
  std::vector<View<const T>> views_;
  std::vector<Frames<T>> copies_;
  double mean_length_ = 0;
};

// Throws, before any work, if the options admit no path between the most unequal lengths.
template <class T>
void check_lengths(const Collection<T>& a, const Collection<T>& b, const DtwOptions& options);

// Roughly how many operations a pair takes.
template <class T>
double flops_per_pair(const Collection<T>& a, const Collection<T>& b, const DtwOptions& options) {
  const double n = a.mean_length(), m = b.mean_length();
  const double width =
      options.radius < 0 ? m : std::min(m, 2.0 * options.radius + 9 + std::abs(n - m));
  return 2 * n * width * double(a.dims() + 1) + 200;
}

// parallel_for, for tasks of any length: they poll the Execution that they are given.
void for_long_tasks(const Execution& execution, Index tasks, int threads,
                    const std::function<void(Index task, int thread, const Execution&)>& body);

}  // namespace pynmf::warping
