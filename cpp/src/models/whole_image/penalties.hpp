// The quadratic penalties of WholeImageModel.
#pragma once

#include <functional>

#include "pynmf/margin.hpp"

namespace pynmf::margin {

// Gives weight * AQ, for a factor A and a symmetric Q. The penalty is <A, AQ>.
using Quadratic = std::function<Matrix(const Matrix& factor, double weight, const Execution&)>;

// E, for a basis of k by `pixels`. Empty if the model has no such term.
Quadratic spatial_penalty(const WholeImageModel& model, Index pixels);

// L, for codes of k by `samples`. Empty if the model has no such term.
Quadratic graph_penalty(const WholeImageModel& model, Index samples);

}  // namespace pynmf::margin
