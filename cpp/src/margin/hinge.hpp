// The multiclass squared hinge of fit_margin(), with samples in columns.
#pragma once

#include <vector>

#include "pynmf/margin.hpp"

namespace pynmf::margin {

class Hinge {
 public:
  Hinge(std::vector<Index> labels, double ridge);

  // Sets W and b to zero.
  void reset(Index features);

  // 1 + s_c - s_y, classes by samples, and 0 for a sample's own class.
  Matrix margins(const Matrix& features, const Execution& execution) const;
  // ridge |W|^2 + hinge.
  double value(const Matrix& margins) const;
  // The gradient of the hinge in the features.
  Matrix gradient(const Matrix& margins, const Execution& execution) const;

  // Descends in W and b by preconditioned conjugate gradients, keeping `margins` in step.
  MarginFit fit(const Matrix& features, Matrix& margins, int max_iterations, double tolerance,
                const Execution& execution);

 private:
  Matrix score_gaps(const Matrix& weights, const Matrix& features, double offset,
                    const Execution& execution) const;
  Matrix score_gradient(const Matrix& margins) const;
  double line_search(const Matrix& margins, const Matrix& change, const Matrix& direction) const;

  std::vector<Index> labels_;
  Index classes_;
  double ridge_;
  Matrix weights_;  // [W b]
};

}  // namespace pynmf::margin
