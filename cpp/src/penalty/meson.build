core_sources += files(
  'coefficient_step.cpp',
  'frame_sweep.cpp',
  'neighbors.cpp',
  'precision.cpp',
  'precision_solve.cpp',
  'splitting.cpp',
)
kernel_sources += files('chain_kernels.cpp', 'neighbor_kernels.cpp')
