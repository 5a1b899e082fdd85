// The quadratic penalties of WholeImageModel.
#pragma once

#include <functional>

#include "pynmf/margin.hpp"

namespace pynmf::margin {

// Multiplies a factor A by a symmetric Q. The penalty is <A, AQ>, and its gradient 2AQ.
using Quadratic = std::function<Matrix(const Matrix& factor, const Execution&)>;

// E, for a basis of k by `pixels`. Empty if the model has no such term.
Quadratic spatial_penalty(const WholeImageModel& model, Index pixels);

// L, for codes of k by `samples`. Empty if the model has no such term.
Quadratic graph_penalty(const WholeImageModel& model, Index samples);

}  // namespace pynmf::margin
