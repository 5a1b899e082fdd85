core_sources += files('segment.cpp', 'stabilize.cpp')
