// Choosing the columns that stand in for all of X.
#pragma once

#include "pynmf/source.hpp"

namespace pynmf {

// Sources of about cols / stride columns for each stride, which must decrease. A column's chance
// follows its `importance`, and its scale makes up for that chance. Each sample is drawn from the
// next, so X is read once. Returns none if the source gives no samples.
std::vector<std::shared_ptr<Source>> nested_samples(Source& source, std::vector<double> importance,
                                                    const std::vector<Index>& strides,
                                                    const Execution& execution);

// Adds to each column's importance its share of the rows' span in `factor`, with a mean of 1.
void add_leverages(const Matrix& factor, const Matrix& gram, std::vector<double>& importance,
                   const Execution& execution);

}  // namespace pynmf
