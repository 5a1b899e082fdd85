// One pass over the data: a rule applied to every row, or to every column.
//
// Both factors are held with a row for each component: W is rank x frames, and H rank x pixels.
#pragma once

#include <array>

#include "models/weighted/lines.hpp"
#include "pynmf/weighted.hpp"

namespace pynmf::weighted {

enum Side { rows, columns };

struct Step {
  Rule rule = Rule::keep;
  Side side = rows;
  double l1 = 0;
  std::vector<double> l2 = {};  // One for each component, or none.
  Index frozen = 0;
  double exponent = 1;  // Of the multiplicative update.
  bool keeps_zeros = false;
  Index turn = -1;  // Counts the iterations, if descents may skip some of the zeros.
  Loss loss = Loss::none;
  std::array<Matrix, 2>* parts = nullptr;
  const Matrix* slopes = nullptr;  // An l1 for each entry of the factor, on top of `l1`.
};

// A pass sees the values times `scale` and the weights times `weight_scale`, both at most 2.
class Pass {
 public:
  struct Settings {
    Index rank;
    double beta;
    bool repeated = false;  // Whether to keep packed copies of the data.
    bool precise = false;   // Whether to work in double, whatever the data's type.
  };
  static std::unique_ptr<Pass> on(const Dataset& data, Settings settings, Guess guess = {});
  virtual ~Pass() = default;

  // Updates `own`, the factor of the step's side. Returns the loss, on request.
  virtual double run(const Step& step, Matrix& own, const Matrix& other,
                     const Execution& execution) = 0;
  // Over the known entries: the sum of the weights, and the weighted sum of the values.
  virtual std::pair<double, double> totals(const Execution& execution) = 0;
  // The `sizes` of a CoefficientPenalty: |m x| (sum(m x^2) / sum(m x))^(beta - 2) for each row.
  virtual std::vector<double> row_sizes(const Execution& execution) = 0;

  // The binary logarithm of what the scales multiply the loss by.
  double loss_exponent() const;

  std::array<Index, 2> shape = {};
  double beta = 2, scale = 1, weight_scale = 1, epsilon = 0;
  double gap_weight = 0;  // Of the guess. It may change between runs.
};

}  // namespace pynmf::weighted
