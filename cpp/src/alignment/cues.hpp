// Evidence on which frames of two clips belong together.
#pragma once

#include <optional>

#include "alignment/features.hpp"
#include "alignment/match.hpp"

namespace pynmf::alignment {

// Matching frames i and j costs left[i] . right[j]. Keeping the two factors makes a sum of costs
// one matrix product.
struct Factors {
  Floats left, right;
};

// offset + the sum of weights[k] * terms[k], for each pair of frames.
void fill_costs(std::span<const Factors* const> terms, std::span<const double> weights,
                double offset, View<float> cells, const Execution& execution);

// Its costs are about 0 for a perfect match, and 1 for unrelated frames.
struct Cue {
  enum class Kind {
    fixed,  // `rows` are the factors of the costs.
    // The cost is 1 + left[i] . right[j] / sqrt(A B): one minus a correlation. A and B are the
    // means of `squares_a` and `squares_b` over the frames that match.
    correlation,
    // Frames match if they relate alike to other frames that match. With A and B the inner
    // products of each clip's `rows`, standardised, (i, j) costs the mean of
    // (A[i, p] - B[j, q])^2 / 2 over matched pairs (p, q). No feature need be in common.
    relation,
    centred_relation,
  };
  Kind kind;
  double trust;  // How much independent evidence it is taken to hold, per frame.
  Factors rows;
  std::vector<float> squares_a = {}, squares_b = {};
};

// Given a match, a cue's costs are offset + gain * (those of some factors).
struct Costs {
  std::optional<Factors> factors;  // Unless they are the cue's own rows.
  double gain = 1, offset = 0;
  double of_match = 0;  // Their mean under the match.
};

Costs costs_of(const Cue& cue, const Match& match, const Execution& execution);

// For each rendering. Frames match if their pasts can be warped onto each other, and their futures
// too, where a frame's past is its likeness to each earlier frame. This looks at every warp at
// once, so it has no local optimum. It covers the frames `of_a`, and all of b, with `density`
// times the usual number of anchors.
std::vector<Cue> anchor_cues(const Clip& a, FrameRange of_a, const Clip& b, double density,
                             const Execution& execution);

// Whether a pixel or column can mean the same in both clips.
bool comparable(const Clip& a, const Clip& b);

// The cues that take it to. None unless the clips are comparable.
std::vector<Cue> direct_cues(const Clip& a, const Clip& b, const Execution& execution);

std::vector<Cue> relation_cues(const Clip& a, const Clip& b);

}  // namespace pynmf::alignment
