core_sources += files(
  'dense_source.cpp',
  'gaps.cpp',
  'panel_source.cpp',
  'products.cpp',
  'sparse_source.cpp',
  'survey.cpp',
)
kernel_sources += files('basis_kernels.cpp', 'sparse_kernels.cpp')
