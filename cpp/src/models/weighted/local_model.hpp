// Half of J near a given W: a quadratic for each frame, and the penalty.
#pragma once

#include <array>

#include "pynmf/precision.hpp"
#include "pynmf/runtime.hpp"

namespace pynmf::weighted {

class LocalModel {
 public:
  // `parts` are the loss's gradient and Hessians (rank^2 x frames) at W, good to `epsilon`.
  // `squares` are the squared lengths of the basis.
  LocalModel(const Precision& precision, double weight, std::array<Matrix, 2> parts, Matrix w,
             const std::vector<double>& squares, double epsilon);

  // A W >= 0 that is lower than the given one, for about the work of so many sweeps.
  Matrix minimum(Matrix w, int sweeps, const Execution& execution) const;

 private:
  void pull(const Matrix& w, Index k, Index skipped, double* out) const;
  void sweep(Matrix& w, Matrix& work, const Execution& execution) const;
  Matrix slope(const Matrix& w, Matrix& work) const;

  const Precision& precision_;
  const double weight_, epsilon_;
  // All below is for a basis of unit length. A component of length 0 keeps its units, and its
  // place.
  std::vector<double> lengths_, reciprocals_, weights_;
  Matrix hessians_, mean_hessian_;
  Matrix targets_;  // The Hessian times W, less the gradient.
};

}  // namespace pynmf::weighted
