core_sources += files('repair.cpp', 'rows.cpp')
kernel_sources += files('repair_kernels.cpp')
