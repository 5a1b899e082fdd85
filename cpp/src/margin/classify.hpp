// A fitted classifier, applied to new samples.
#pragma once

#include <span>

#include "pynmf/source.hpp"

namespace pynmf::margin {

// features = (x - mean) projection, and scores = features weights' + intercepts.
struct Classifier {
  std::span<const double> mean;
  View<const double> projection;  // With contiguous rows.
  View<const double> weights;     // One row stands for two classes: the second's less the first's.
  std::span<const double> intercepts;
};

// Each has a row for each sample, or is null if it is not wanted.
struct Answers {
  View<double> features = {}, scores = {};
  Index* winners = nullptr;  // The first class with the highest score.
};

void classify(const Data& x, const Classifier& model, const Answers& answers,
              const Execution& execution);

}  // namespace pynmf::margin
