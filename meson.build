project(
  'pynmf',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=2'],
)

fs = import('fs')

# A wheel carries the C++ library and its headers inside the package.
if get_option('python')
  python = import('python').find_installation(pure: false)
  libdir = python.get_install_dir() / 'pynmf/lib'
  includedir = python.get_install_dir() / 'pynmf/include'
else
  libdir = get_option('libdir')
  includedir = get_option('includedir')
endif

subdir('cpp')
if get_option('python')
  subdir('pynmf')
endif
