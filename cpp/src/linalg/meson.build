core_sources += files('dense.cpp', 'elementwise.cpp', 'inverse.cpp', 'spans.cpp', 'tiled.cpp')
kernel_sources += files('nnls_kernels.cpp', 'pack_kernels.cpp', 'tile_kernels.cpp')
