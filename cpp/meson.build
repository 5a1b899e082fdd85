compiler = meson.get_compiler('cpp')
openmp = dependency('openmp', required: get_option('openmp'))
includes = include_directories('include', 'src')

# Each folder of src/ adds to these lists.
core_sources = []
kernel_sources = []  # Compiled once for each instruction set.
folders = ['runtime', 'linalg', 'data', 'fit', 'penalty', 'models', 'dtw', 'alignment', 'vision', 'phases', 'recognition']
foreach folder : folders
  subdir('src' / folder)
endforeach

core_args = ['-DPYNMF_VERSION="@0@"'.format(meson.project_version()), '-fno-math-errno']
if compiler.get_id() == 'gcc' and compiler.has_function(
  'omp_pause_resource_all',
  prefix: '#include <omp.h>',
  dependencies: openmp,
)
  core_args += '-DPYNMF_PAUSE_BEFORE_FORK'
endif

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {'avx2': ['-march=x86-64-v3'], 'avx512': ['-march=x86-64-v4']}
endif

kernels = []
foreach isa, flags : instruction_sets
  kernels += static_library(
    'kernels_' + isa,
    kernel_sources,
    cpp_args: flags + ['-DPYNMF_ISA=' + isa, '-ffp-contract=fast', '-fno-math-errno', '-Wno-psabi'],
    include_directories: includes,
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  )
endforeach

# The extensions share one library, so that a process holds one copy of its state.
static = not get_option('python') and get_option('default_library') == 'static'
version = meson.project_version().split('.')
series = '.'.join(version[0], version[1])  # Programs for one series build with all its releases.
abi = '1'  # Raise it when they must be built again.
core = build_target(
  'pynmf',
  core_sources,
  target_type: static ? 'static_library' : 'shared_library',
  cpp_args: core_args,
  dependencies: openmp,
  include_directories: includes,
  gnu_symbol_visibility: 'inlineshidden',
  link_args: compiler.get_supported_link_arguments(
    '-Wl,-Bsymbolic-functions',
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ),
  link_whole: kernels,
  install: true,
  install_dir: libdir,
  # A wheel cannot hold the links of a versioned library.
  kwargs: static or get_option('python') ? {} : {'soversion': abi},
)
core_dep = declare_dependency(link_with: core, include_directories: 'include', dependencies: openmp)

install_subdir('include/pynmf', install_dir: includedir, install_tag: 'devel')
subdir('cmake')
subdir('bindings')
if get_option('tests')
  subdir('tests')
endif
