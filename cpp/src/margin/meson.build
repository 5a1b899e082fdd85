core_sources += files(
  'hinge.cpp',
  'penalties.cpp',
  'repair.cpp',
  'samples.cpp',
  'solver.cpp',
  'sweep.cpp',
)
kernel_sources += files('kernels.cpp', 'repair_kernels.cpp')
binding_sources += files('../../bindings/margin.cpp')
