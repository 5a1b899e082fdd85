binding_sources = files(
  'alignment.cpp',
  'dtw.cpp',
  'margin.cpp',
  'module.cpp',
  'nmf.cpp',
  'source.cpp',
  'streaming.cpp',
  'vision.cpp',
  'weighted.cpp',
)
