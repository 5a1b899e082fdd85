core_sources += files('field.cpp', 'line_solver.cpp', 'pass.cpp', 'smoothing.cpp', 'solver.cpp')
kernel_sources += files('line_kernels.cpp')
binding_sources += files('../../../bindings/weighted.cpp')
