tests = executable(
  'tests',
  'main.cpp',
  'test_dtw.cpp',
  'test_models.cpp',
  'test_nmf.cpp',
  'test_runtime.cpp',
  'test_vision.cpp',
  dependencies: [core_dep, dependency('threads')],
  override_options: ['optimization=0'],  # Quicker to build; the loops that matter are in the core.
)
test('core', tests, timeout: 600, verbose: true)
