// The search for a path between clips that need have no pixel in common.
//
//     const pynmf::WarpSearch search({{{first}}, {{second}}});  // Frames<const std::uint8_t>, say.
//     const pynmf::GroupPath path = search.run().path;
//
// Time and memory grow with the product of the two greatest lengths, at 12 bytes a pair of frames.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "pynmf/group_warp.hpp"
#include "pynmf/vision.hpp"

#pragma GCC visibility push(default)
namespace pynmf {

using Rendering = std::variant<Frames<const std::uint8_t>, Frames<const std::uint16_t>,
                               Frames<const float>, Frames<const double>>;

/// One clip, of nonnegative values in any units.
struct Footage {
  /// Versions of the same frames, the steadiest first. Stabilising removes shake, but also any real
  /// movement of the whole picture, so it is best to give the originals too.
  std::vector<Rendering> renderings;
  /// Otherwise each frame is a set of features, and neighbours have nothing to do with each other.
  bool images = true;
};

struct FrameRange {
  Index first = 0, count = 0;
};

struct SearchResult {
  GroupPath path;  ///< The likeliest common clock.
  /// For each clip, how well it matches another along their own best path: near 0 if they are
  /// unrelated, and near 1 for copies. In a group it is the median over the others.
  std::vector<double> scores;
};

class WarpSearch {
 public:
  /// Two clips or more, with equally many renderings. They are not read again.
  explicit WarpSearch(const std::vector<Footage>& clips, const Execution& execution = {});
  WarpSearch(WarpSearch&&) noexcept;
  ~WarpSearch();

  /// Finds the frames of the first clip that the second shows. From then on the first clip is just
  /// those, counted from 0.
  FrameRange narrow(const Execution& execution = {});

  SearchResult run(const Execution& execution = {}) const;

 private:
  struct Implementation;
  std::unique_ptr<Implementation> self_;
};

}  // namespace pynmf
#pragma GCC visibility pop
