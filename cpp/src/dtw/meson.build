core_sources += files('pair.cpp', 'series.cpp', 'sweep.cpp', 'window.cpp')
kernel_sources += files('strip.cpp')
binding_sources += files('../../bindings/dtw.cpp')
