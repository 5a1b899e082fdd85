// Several cues, each weighted by how well it turns out to fit.
//
// Cues are Gaussian evidence of unknown variance. Given weights, a soft warp gives the probability
// of each pair of frames; given those, each cue's mean cost gives its variance, and so its weight.
// A cue that explains nothing, such as the pixels of two unrelated views, ends with no weight.
#pragma once

#include "alignment/cues.hpp"

namespace pynmf::alignment {

constexpr double flops_per_cell = 2000;  // Of a guess and its rounds, for a pair of frames.

// Each fills `cells` with the probabilities of a first guess, from corner to corner.
void guess_by_anchors(std::span<const Cue> anchors, View<float> cells, const Execution& execution);
void guess_directly(std::span<const Cue> direct, View<float> cells, const Execution& execution);

enum class Ends { corners, anywhere_in_a };

// The free energy per frame, by which outcomes are ranked: the lower the better.
struct Energy {
  double total = 0;
  double direct = 0;  // The part that the direct cues give. It is 0 if they explain nothing.
};

// Improves the probabilities in `cells`.
Energy refine(const Clip& a, const Clip& b, std::span<const Cue> cues, Ends ends, int rounds,
              View<float> cells, const Execution& execution);

}  // namespace pynmf::alignment
