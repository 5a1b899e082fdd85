core_sources += files(
  'copy.cpp',
  'cues.cpp',
  'features.cpp',
  'floats.cpp',
  'group_warp.cpp',
  'locate.cpp',
  'match.cpp',
  'pairing.cpp',
  'score.cpp',
  'search.cpp',
  'thumbnails.cpp',
  'weighing.cpp',
)
