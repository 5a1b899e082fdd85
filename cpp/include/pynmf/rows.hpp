// Single passes over the samples, which NumPy would take several for.
#pragma once

#include <span>

#include "pynmf/source.hpp"

#pragma GCC visibility push(default)
namespace pynmf::margin {

/// Each row of x at unit length, into contiguous rows. A row of zeros stays as it is.
void unit_rows(const Data& x, View<double> out, const Execution& execution);

struct ClassMoments {
  Matrix means;      ///< A row for each class.
  Matrix variances;  ///< One row: the mean squared residual.
};

/// Splits scale * x into the means of its classes and the residuals, whose rows are contiguous.
/// T is float or double.
template <class T>
[[gnu::visibility("default")]] ClassMoments split_classes(const Data& x, double scale,
                                                          std::span<const Index> labels,
                                                          View<T> residuals,
                                                          const Execution& execution);

}  // namespace pynmf::margin
#pragma GCC visibility pop
