tests = executable(
  'tests',
  'main.cpp',
  'test_dtw.cpp',
  'test_models.cpp',
  'test_nmf.cpp',
  'test_runtime.cpp',
  'test_vision.cpp',
  # The library's own objects, since its private names are tested too.
  objects: core.extract_all_objects(recursive: false),
  link_with: kernels,
  include_directories: includes,
  dependencies: [openmp, dependency('threads')],
  override_options: ['optimization=0'],  # Quicker to build; the loops that matter are in the core.
)
test('core', tests, timeout: 1200, verbose: true)
