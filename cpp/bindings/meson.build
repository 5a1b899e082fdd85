binding_sources = files(
  'alignment.cpp',
  'dataset.cpp',
  'dtw.cpp',
  'margin.cpp',
  'module.cpp',
  'nmf.cpp',
  'source.cpp',
  'streaming.cpp',
  'vision.cpp',
)
