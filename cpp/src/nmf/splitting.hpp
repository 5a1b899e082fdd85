// The coefficient step for a light penalty, no coupling, and components that are much alike.
//
// The penalty then pulls W far along directions that the data hardly see, where coordinate descent
// takes thousands of sweeps. Douglas-Rachford splitting takes tens of steps. Each solves the data's
// part of J exactly and without bounds, and then sweeps the penalty's part with them.
#pragma once

#include "nmf/frame_sweep.hpp"

namespace pynmf {

class Splitting {
 public:
  static bool pays(const CoefficientStep& step, const Matrix& gram, const Execution& execution);

  // Starts from W. `step` and `execution` must outlive it.
  Splitting(const CoefficientStep& step, const Matrix& w, const Matrix& cross, const Matrix& gram,
            const Execution& execution);

  // Returns the squared distance between the answers of the two parts, in the units of J.
  double advance();

  // Steps can raise J. This puts their outcome in W only if it is lower, and says whether it was.
  bool improve(Matrix& w, FrameSweep& frames) const;

 private:
  const Precision& precision_;
  const Execution& execution_;
  const Index rank_;
  const double tie_, weight_;  // How hard each part is tied to the other, and L's weight over that.
  // The data's answer is fit_ + (2 w_ - target_) mix_. Rows are padded, and but for mix_ are
  // frames.
  Matrix mix_, fit_, w_, target_, reflected_, answer_;
};

}  // namespace pynmf
