core_sources += files('detect.cpp', 'image.cpp', 'registration.cpp', 'tracker.cpp')
kernel_sources += files('kernels.cpp')
