// The update rules for the unknowns of one line.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "nmf/weighted/line_kernels.hpp"
#include "runtime/memory.hpp"

namespace pynmf::weighted {

// One thread's working memory. Call take() and set `u`, then call a rule.
template <class T>
class LineSolver {
 public:
  LineSolver(Index rank, Index longest, double beta, LinePenalty<T> penalty);

  void take(const Line<T>& next) { line = next, moved(); }

  double loss();  // Half the loss at u.

  // Sets `numerator` and `denominator` of the multiplicative update, without the penalty.
  // Several solvers must have lines with one G.
  static void split_gradients(std::span<LineSolver> solvers);
  static void predict_all(std::span<LineSolver> solvers);
  // Sets `gradient` and `hessian` (rank x rank) of half the loss, without the penalty.
  void expand();

  // The multiplicative update, for the parts that split_gradients() gave and a caller added to.
  void multiply(double exponent);
  // Coordinate descent, which never raises the objective. See LineKernels::sweep for `turn`.
  void descend(Index turn = -1);
  // A few sweeps, from a start of its own.
  void guess();
  // The minimum, from a start of its own.
  void solve();

  Line<T> line = {};
  std::vector<T> u, numerator, denominator, gradient;
  std::vector<double> hessian;

 private:
  T floor() const { return beta_ == 2 ? 0 : least_prediction<T>; }
  void moved() { predicted_ = false, loss_.reset(); }
  void predict();
  double objective();  // Half the loss at u, with the penalty.
  void find_gradient();
  void find_hessian();  // Of the variables in free_, after find_gradient().
  void descend_on_hessian();
  double newton_step(bool reuse_hessian);
  // Moves u back towards before_ until the objective is at most `limit`. Returns whether it is.
  bool backtrack(double limit);

  const LineKernels<T>& kernel_ = kernels<LineKernels<T>>();
  const Index rank_;
  const T beta_;
  const LinePenalty<T> penalty_;
  Buffer<T> y_, work_, tiles_;
  Buffer<double> nnls_;
  bool predicted_ = false;  // Whether y_ is that of u.
  std::optional<double> loss_;
  std::vector<T> before_;
  std::vector<double> slopes_, scales_;
  std::vector<Index> free_;
};

}  // namespace pynmf::weighted
