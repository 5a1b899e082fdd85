# What other builds read to find the library. Paths are relative, so the prefix may be moved.
prefix = get_option('prefix')
static_openmp = static and openmp.found()
package = {
  'version': meson.project_version(),
  'series': series,
  'type': static ? 'STATIC' : 'SHARED',
  'library': fs.name(core.full_path()),
  'headers_from_lib': fs.relative_to(prefix / includedir, prefix / libdir),
  'libdir': '../..',
  'needs_openmp': static_openmp ? 'TRUE' : 'FALSE',
  'openmp_flag': static_openmp ? '-fopenmp' : '',
}

cmake_files = ['pynmf-config.cmake', 'pynmf-config-version.cmake']
foreach name : cmake_files + ['pynmf.pc']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: package,
    install_dir: libdir / (name in cmake_files ? 'cmake/pynmf' : 'pkgconfig'),
    install_tag: 'devel',
  )
endforeach
