python = import('python').find_installation(pure: false)

python.extension_module(
  '_core',
  binding_sources,
  dependencies: [core_dep, dependency('pybind11')],
  override_options: ['optimization=1'],  # The bindings hold no loops.
  install: true,
  subdir: 'pynmf',
)

install_subdir(
  meson.current_source_dir(),
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: ['meson.build'],
)
