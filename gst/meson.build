gst_requirement = '>= 1.22'
gst_deps = [
  dependency('gstreamer-1.0', version: gst_requirement),
  dependency('gstreamer-base-1.0', version: gst_requirement),
  dependency('gstreamer-video-1.0', version: gst_requirement),
]
jansson_dep = dependency('jansson', version: '>= 2.11')
zmq_dep = dependency('libzmq', required: get_option('zeromq'))
cbor_dep = dependency('libcbor', required: get_option('zeromq'), allow_fallback: zmq_dep.found())
udunits_dep = dependency('udunits', required: hdf5_dep.found() ? get_option('hdf5') : false)
mpi_dep = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
gst_inc = include_directories('.', 'public')

# One library holds what the plugins share.
library_sources = []
subdir('meta')
subdir('memory')
subdir('base')
subdir('frameio')
subdir('lines')
libgstreticle = shared_library('gstreticle',
  library_sources,
  include_directories: gst_inc,
  implicit_include_directories: false,
  dependencies: [
    gst_deps, reticle_dep, jansson_dep, frameio_libraries,
    have_cuda ? [gst_cuda_dep, cuda_headers_dep] : [],
  ],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
gstreticle_dep = declare_dependency(
  link_with: libgstreticle,
  include_directories: gst_inc,
  dependencies: [gst_deps, reticle_dep, jansson_dep],
)

install_headers('public/reticle/gst.h', subdir: 'reticle')
pkgconfig.generate(name: 'gstreticle',
  description: 'Reads the results of the elements of gst-reticle',
  libraries: ['-L${libdir}', '-lgstreticle'],
  requires: ['reticle', 'gstreamer-1.0'],
)
meson.override_dependency('gstreticle', declare_dependency(
  link_with: libgstreticle,
  include_directories: 'public',
  dependencies: [gst_deps[0], public_reticle_dep],
))

subdir('csv')
subdir('imageio')
# imageio/magickmodule.c looks for this module beside libgstreticle.
shared_module('reticle-magick', 'imageio/magick.c',
  name_prefix: '',
  dependencies: [
    gstreticle_dep, picture_dep,
    dependency('GraphicsMagick', version: '>= 1.3.35', include_type: 'system'),
  ],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_rpath: '$ORIGIN',
)

plugin_settings = {
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': get_option('libdir') / 'gstreamer-1.0',
  'install_rpath': '$ORIGIN/..',
}
plugins = []
plugin_dirs = []
folders = ['detector', 'filters', 'frames', 'pm2d', 'results']
folders += hdf5_dep.found() and udunits_dep.found() ? ['hdf5'] : []
folders += zmq_dep.found() and cbor_dep.found() ? ['dectris'] : []
folders += mpi_dep.found() ? ['mpi'] : []
foreach folder : folders
  subdir(folder)
  plugin_dirs += meson.current_build_dir() / folder
endforeach
subdir('tools')
meson.add_devenv({'GST_PLUGIN_PATH': plugin_dirs}, method: 'prepend')
