core_sources += files(
  'batch.cpp',
  'diagonals.cpp',
  'lanes.cpp',
  'matrix.cpp',
  'nearest.cpp',
  'pair.cpp',
  'series.cpp',
  'soft_warp.cpp',
  'sweep.cpp',
  'window.cpp',
)
kernel_sources += files('bounds.cpp', 'diagonals_kernel.cpp', 'soft_step.cpp', 'strip.cpp')
