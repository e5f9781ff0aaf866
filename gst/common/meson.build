libgstreticle = shared_library('gstreticle',
  have_cuda ? 'cuda.c' : 'cuda_none.c', 'carriers.c', 'device.c', 'enum.c', 'failure.c', 'frame.c', 'framer.c',
  'layout.c', 'negotiation.c', 'outlinemeta.c', 'pool.c',
  'pyramidmeta.c', 'reading.c', 'resultmeta.c', 'series.c', 'settings.c', 'testsrc.c', 'transform.c',
  include_directories: gst_inc,
  implicit_include_directories: false,
  dependencies: [gst_deps, reticle_dep, have_cuda ? [gst_cuda_dep, cuda_headers_dep] : []],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
gstreticle_dep = declare_dependency(
  link_with: libgstreticle,
  include_directories: gst_inc,
  dependencies: [gst_deps, reticle_dep],
)

install_headers('../public/reticle/gst.h', subdir: 'reticle')
pkgconfig.generate(name: 'gstreticle',
  description: 'Reads the results of the elements of gst-reticle',
  libraries: ['-L${libdir}', '-lgstreticle'],
  requires: ['reticle', 'gstreamer-1.0'],
)
meson.override_dependency('gstreticle', declare_dependency(
  link_with: libgstreticle,
  include_directories: '../public',
  dependencies: [gst_deps[0], public_reticle_dep],
))
