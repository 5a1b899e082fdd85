project(
  'pynmf',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2'],
)

subdir('cpp')
if get_option('python')
  subdir('pynmf')
endif
