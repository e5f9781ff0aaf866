gst_requirement = '>= 1.22'
gst_deps = [
  dependency('gstreamer-1.0', version: gst_requirement),
  dependency('gstreamer-base-1.0', version: gst_requirement),
  dependency('gstreamer-video-1.0', version: gst_requirement),
]
gst_inc = include_directories('.')
subdir('common')

plugin_settings = {
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': get_option('libdir') / 'gstreamer-1.0',
  'install_rpath': '$ORIGIN/..',
}
plugins = []
plugin_dirs = []
foreach folder : ['detector', 'pm2d', 'results'] + (hdf5_dep.found() ? ['hdf5'] : [])
  subdir(folder)
  plugin_dirs += meson.current_build_dir() / folder
endforeach
meson.add_devenv({'GST_PLUGIN_PATH': plugin_dirs}, method: 'prepend')
