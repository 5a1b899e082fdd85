extension = {
  'install_rpath': '$ORIGIN/lib',
  'install': true,
  'subdir': 'pynmf',
}

python.extension_module(
  '_core',
  binding_sources,
  dependencies: [core_dep, dependency('pybind11')],
  cpp_args: ['-include', 'Python.h'],  # It sets macros that the standard headers read.
  override_options: ['optimization=1'],  # The bindings hold no loops.
  kwargs: extension,
)

if get_option('cython')
  add_languages('c', 'cython', native: false)
  python.extension_module(
    'cython_api',
    'cython_api.pyx',
    dependencies: core_dep,
    override_options: ['cython_language=cpp', 'optimization=2'],
    kwargs: extension,
  )
endif

install_subdir(
  meson.current_source_dir(),
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: ['meson.build', 'cython_api.hpp', 'cython_api.pyx'],
)

# What get_cmake_dir() finds in an editable install.
uninstalled = package + {
  'libdir': '../cpp',
  'headers_from_lib': fs.relative_to('../cpp/include', meson.project_build_root() / 'cpp'),
}
foreach name : cmake_files
  configure_file(input: '../cpp/cmake' / name + '.in', output: name, configuration: uninstalled)
endforeach
