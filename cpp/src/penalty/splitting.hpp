// Lowers  sum_t (w_t' G_t w_t - 2 cross_t' w_t) + weight sum_k w_k' L w_k  over W >= 0, for a light
// penalty and components that are much alike. W is rank x frames.
//
// The penalty then pulls W far along directions that the data hardly see, where coordinate descent
// takes thousands of sweeps. Douglas-Rachford splitting takes tens of steps. Each solves the data's
// part exactly and without bounds, and then sweeps the penalty's part with them.
#pragma once

#include <optional>

#include "fit/acceleration.hpp"

namespace pynmf {

class Splitting {
 public:
  // The penalty parameter rho that joins the two parts, for the mean G_t. Nothing if sweeps would
  // do better.
  static std::optional<double> best_rho(const Precision& precision, double weight,
                                        const Matrix& gram, const Execution& execution);

  // Starts from W. Each row of `grams` is a G_t, flattened; a single row serves all frames.
  // `precision` and `execution` must outlive it.
  Splitting(const Precision& precision, double weight, double rho, const Matrix& w,
            const Matrix& cross, View<const double> grams, const Execution& execution);

  // Takes at most so many steps, until the gap between the parts is_small(). Steps can raise the
  // objective. So their outcome gets a sweep(), which removes the part of its error that weighs
  // most, and is put in W only if it is lower. slope() is half the gradient.
  template <class Sweep, class Slope, class IsSmall>
  bool improve(Matrix& w, const Sweep& sweep, const Slope& slope, int steps,
               const IsSmall& is_small) {
    while (steps > 0 && !is_small(advance())) --steps;
    Matrix next(w_.view().block(0, 0, w_.rows(), rank_).transposed());
    sweep(next);
    if (!(decrease(w, slope(w), next, slope(next), execution_) > 0)) return false;
    w = std::move(next);
    return true;
  }

 private:
  // Returns the squared distance between the answers of the two parts, in the objective's units.
  double advance();
  // Each row of `out` is that of `rows`, times its frame's matrix in mix_.
  void mix(View<const double> rows, Matrix& out) const;

  const Precision& precision_;
  const Execution& execution_;
  const Index rank_;
  const double rho_, weight_;  // The penalty parameter, and L's weight over it.
  Matrix mix_;                 // inv(G_t + rho_), once or for one frame after another.
  // These have a padded row for each frame. The data's answer is mix(cross_ + rho_ (2 w_ -
  // target_)).
  Matrix cross_, w_, target_, reflected_, answer_;
};

}  // namespace pynmf
