core_sources += files('soft_warp.cpp', 'time_warped.cpp')
kernel_sources += files('soft_step.cpp')
binding_sources += files('../../bindings/alignment.cpp')
