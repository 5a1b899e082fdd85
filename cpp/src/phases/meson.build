core_sources += files('frames.cpp', 'segment.cpp', 'stabilize.cpp')
core_sources += files(
  '../alignment/copy.cpp',
  '../alignment/cues.cpp',
  '../alignment/features.cpp',
  '../alignment/floats.cpp',
  '../alignment/group_warp.cpp',
  '../alignment/locate.cpp',
  '../alignment/match.cpp',
  '../alignment/pairing.cpp',
  '../alignment/score.cpp',
  '../alignment/search.cpp',
  '../alignment/thumbnails.cpp',
  '../alignment/weighing.cpp',
)
