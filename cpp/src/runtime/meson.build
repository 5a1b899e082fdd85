core_sources += files('isa.cpp', 'memory.cpp', 'threads.cpp')
