core_sources += files(
  'compressed.cpp',
  'dataset.cpp',
  'dense_source.cpp',
  'gaps.cpp',
  'panel_source.cpp',
  'product_source.cpp',
  'sampling.cpp',
  'sparse_source.cpp',
  'survey.cpp',
)
kernel_sources += files('basis_kernels.cpp', 'sparse_kernels.cpp')
