// The default start, which does most of a large fit's iterations on cheaper forms of X: samples of
// its columns, or a compression of its rows.
#pragma once

#include "models/squared/descent.hpp"

namespace pynmf {

class Start {
 public:
  // Starts the descent, from a rough fit to the cheaper forms.
  Start(Descent& descent, Index rank, std::uint64_t seed, const Execution& execution);

  // Takes those fits to their end, looks for what they missed, and moves the descent there if that
  // is lower. It is apart from the start so that a fit of one iteration stays quick. Returns
  // whether it moved, which counts as an iteration.
  bool finish(Descent& descent, const Execution& execution);

  // Whether it leaves H solved for W, which is half of the first iteration.
  bool solves_basis() const { return !levels_.empty(); }

 private:
  void add_level(const Descent& descent, std::shared_ptr<Source> source, Index rank, Index stride);
  void take_samples(const Descent& descent, std::vector<double> importance, Index rank,
                    const Execution& execution);

  std::vector<Index> strides_;                    // Of the samples, if the levels are samples.
  std::vector<std::unique_ptr<Descent>> levels_;  // The cheapest first.
  std::uint64_t seed_;
};

}  // namespace pynmf
