core_sources += files('frames.cpp', 'segment.cpp', 'stabilize.cpp')
