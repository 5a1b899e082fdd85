// What the search needs to know of one clip, in a few numbers a frame.
#pragma once

#include "alignment/thumbnails.hpp"

namespace pynmf::alignment {

constexpr double step_width = 0.6;  // Of the filter that measures change, in frames.

// Of one rendering. None depends on the units or the offset of the frames.
struct Features {
  Components components;  // Of the thumbnails, about their mean, at a mean square length of 1.
  double contrast = 0;    // The share of the thumbnails' variance that is change over time.
  Floats states;          // The components, with noise and blinks held down.
  Floats details;         // The same with more weight on the weak ones, which tell events apart.
  Floats directions;      // In which the states change.
  Floats likeness;        // Rows whose inner products approximate how alike two frames are.
  Floats activity;        // One column, from 0 where nothing moves to 1 where much does.
};

struct Clip {
  std::vector<Features> renderings;  // The steadiest first.
  Floats flow;  // Of the steadiest: the direction of motion across edges, by region. Images only.

  const Features& steadiest() const { return renderings.front(); }
  Index length() const { return steadiest().states.rows(); }
};

// Some frames of a clip, as thumbnails of each rendering.
struct Excerpt {
  std::span<const Thumbnails> thumbnails;
  bool images;
  FrameRange frames;
};

std::vector<Clip> clips_of(std::span<const Excerpt> excerpts, const Execution& execution);

}  // namespace pynmf::alignment
