// The multiclass squared hinge of fit_margin(), with samples in columns.
#pragma once

#include <vector>

#include "linalg/tiles.hpp"
#include "models/whole_image/kernels.hpp"
#include "pynmf/margin.hpp"
#include "runtime/memory.hpp"

namespace pynmf::margin {

// A matrix with a column for each sample, held in tiles so that no product has to pack it.
class Columns {
 public:
  Columns() = default;
  Columns(Index rows, Index tiles) : rows_(rows), values_(rows * tiles * tile_width<double>) {}

  Index rows() const { return rows_; }
  double* tile(Index index) const { return values_.data() + index * rows_ * tile_width<double>; }

 private:
  Index rows_ = 0;
  Buffer<double> values_;
};

class Hinge {
 public:
  Hinge(std::vector<Index> labels, double ridge);

  // Sets W and b to zero.
  void reset(Index features);

  // The features, k by samples, above a row of ones. The calls below take them in this form.
  Columns extend(View<const double> features, const Execution& execution) const;
  // 1 + s_c - s_y, classes by samples, and 0 for a sample's own class.
  Columns margins(const Columns& features, const Execution& execution) const;
  // ridge |W|^2 + hinge.
  double value(const Columns& margins, const Execution& execution) const;
  // The gradient of weight * hinge in the features.
  Matrix gradient(const Columns& margins, double weight, const Execution& execution) const;

  // Descends in W and b by preconditioned conjugate gradients, keeping `margins` in step.
  // Returns the number of steps.
  int fit(const Columns& features, Columns& margins, int max_steps, double tolerance,
          const Execution& execution);

  const Matrix& weights() const { return weights_; }

 private:
  struct Step {
    double length;
    double hinge;  // Before the step.
  };

  template <class Body>
  Matrix sum_over_panels(Index rows, Index cols, double flops, const Execution& execution,
                         const Body& body) const;
  template <class Body>
  void for_each_panel(double flops, const Execution& execution, const Body& body) const;
  Index samples_in(Index tile) const;
  double slopes_inner(const Matrix& a, const Matrix& b) const;

  void score_gaps(const Matrix& weights, const Columns& features, double offset, Columns& gaps,
                  const Execution& execution) const;
  Parabola along(const Columns& margins, const Columns& change, double t,
                 const Execution& execution) const;
  Step line_search(const Columns& margins, const Columns& change, const Matrix& direction,
                   const Execution& execution) const;
  Matrix preconditioner(const Columns& features, const Execution& execution) const;
  Matrix weights_gradient(const Columns& features, const Columns& margins,
                          const Execution& execution) const;

  std::vector<Index> labels_;
  Index classes_, tiles_;
  double ridge_;
  Matrix weights_;  // W' above b: features + 1 by classes.
};

}  // namespace pynmf::margin
