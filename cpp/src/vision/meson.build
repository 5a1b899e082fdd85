core_sources += files(
  'detect.cpp',
  'image.cpp',
  'registration.cpp',
  'segment.cpp',
  'stabilize.cpp',
  'tracker.cpp',
)
kernel_sources += files('kernels.cpp')
binding_sources += files('../../bindings/vision.cpp')
