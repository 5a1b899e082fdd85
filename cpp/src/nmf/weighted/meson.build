core_sources += files('encode.cpp', 'field.cpp', 'gaps.cpp', 'lines.cpp', 'local_model.cpp', 'pass.cpp', 'problem.cpp', 'smoothing.cpp', 'solver.cpp')
kernel_sources += files('bundle_kernels.cpp')
binding_sources += files('../../../bindings/weighted.cpp')
