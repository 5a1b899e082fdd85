core_sources += files('isa.cpp', 'memory.cpp', 'quota.cpp', 'threads.cpp')
