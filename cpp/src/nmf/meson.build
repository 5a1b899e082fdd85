core_sources += files(
  'coefficient_step.cpp',
  'data.cpp',
  'dense_source.cpp',
  'descent.cpp',
  'encode.cpp',
  'frame_sweep.cpp',
  'neighbors.cpp',
  'panel_source.cpp',
  'precision.cpp',
  'precision_solve.cpp',
  'products.cpp',
  'solver.cpp',
  'sparse_source.cpp',
  'splitting.cpp',
  'start.cpp',
)
kernel_sources += files(
  'basis_kernels.cpp',
  'chain_kernels.cpp',
  'neighbor_kernels.cpp',
  'sparse_kernels.cpp',
)
binding_sources += files('../../bindings/nmf.cpp', '../../bindings/source.cpp')
subdir('weighted')
