core_sources += files(
  'check.cpp',
  'factorize.cpp',
  'singular_pairs.cpp',
  'solver.cpp',
  'weakest.cpp',
)
