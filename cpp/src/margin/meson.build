core_sources += files(
  'cubic.cpp',
  'hinge.cpp',
  'penalties.cpp',
  'repair.cpp',
  'rows.cpp',
  'samples.cpp',
  'solver.cpp',
  'sweep.cpp',
)
kernel_sources += files('kernels.cpp', 'repair_kernels.cpp')
binding_sources += files('../../bindings/margin.cpp')
