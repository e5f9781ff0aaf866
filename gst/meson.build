gst_requirement = '>= 1.22'
gst_deps = [
  dependency('gstreamer-1.0', version: gst_requirement),
  dependency('gstreamer-base-1.0', version: gst_requirement),
  dependency('gstreamer-video-1.0', version: gst_requirement),
]
jansson_dep = dependency('jansson', version: '>= 2.11')
zmq_dep = dependency('libzmq', required: get_option('zeromq'))
cbor_dep = dependency('libcbor', required: get_option('zeromq'), allow_fallback: zmq_dep.found())
mpi_dep = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
gst_inc = include_directories('.', 'public')
subdir('common')

plugin_settings = {
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': get_option('libdir') / 'gstreamer-1.0',
  'install_rpath': '$ORIGIN/..',
}
plugins = []
plugin_dirs = []
folders = ['detector', 'filters', 'pm2d', 'results']
folders += hdf5_dep.found() ? ['hdf5'] : []
folders += zmq_dep.found() and cbor_dep.found() ? ['dectris'] : []
folders += mpi_dep.found() ? ['mpi'] : []
foreach folder : folders
  subdir(folder)
  plugin_dirs += meson.current_build_dir() / folder
endforeach
subdir('tools')
meson.add_devenv({'GST_PLUGIN_PATH': plugin_dirs}, method: 'prepend')
