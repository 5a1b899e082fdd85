core_sources += files(
  'hinge.cpp',
  'penalties.cpp',
  'repair.cpp',
  'rows.cpp',
  'solver.cpp',
  'sweep.cpp',
)
kernel_sources += files('kernels.cpp', 'repair_kernels.cpp')
binding_sources += files('../../bindings/margin.cpp')
