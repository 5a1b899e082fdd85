core_sources += files('image.cpp', 'registration.cpp', 'segment.cpp', 'stabilize.cpp')
kernel_sources += files('kernels.cpp')
binding_sources += files('../../bindings/vision.cpp')
