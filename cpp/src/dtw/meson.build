core_sources += files(
  'batch.cpp',
  'diagonals.cpp',
  'lanes.cpp',
  'matrix.cpp',
  'nearest.cpp',
  'pair.cpp',
  'series.cpp',
  'sweep.cpp',
  'window.cpp',
)
kernel_sources += files('bounds.cpp', 'diagonals_kernel.cpp', 'strip.cpp')
binding_sources += files('../../bindings/dtw.cpp')
