gst_requirement = '>= 1.22'
gst_deps = [
  dependency('gstreamer-1.0', version: gst_requirement),
  dependency('gstreamer-base-1.0', version: gst_requirement),
  dependency('gstreamer-video-1.0', version: gst_requirement),
]
gst_inc = include_directories('.')

libgstreticle = shared_library('gstreticle',
  'common/enum.c', 'common/failure.c', 'common/frame.c', 'common/layout.c', 'common/outlinemeta.c',
  'common/pool.c', 'common/pyramidmeta.c', 'common/resultmeta.c', 'common/series.c',
  'common/testsrc.c', 'common/transform.c',
  include_directories: gst_inc,
  dependencies: [gst_deps, reticle_dep],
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

# By folder: the sources, and what they need besides libgstreticle.
plugin_recipes = {
  'pm2d': [
    ['drawing.c', 'matchsettings.c', 'modelfile.c', 'picture.c',
     'pm2dmatch.c', 'pm2doverlay.c', 'pm2dspread.c', 'pm2dtestsrc.c'],
    [dependency('cairo'), dependency('gdk-pixbuf-2.0'), dependency('libjpeg'), dependency('libpng')],
  ],
  'detector': [
    ['bslz4decode.c', 'bslz4encode.c', 'codec.c', 'detectortestsrc.c',
     'framefold.c', 'gathering.c', 'scalarview.c'],
    [],
  ],
  'results': [['resultjson.c'], [dependency('jansson', version: '>= 2.7')]],
}
if hdf5_dep.found()
  plugin_recipes += {
    'hdf5': [
      ['destination.c', 'h5.c', 'hdf5sink.c', 'hdf5src.c', 'locate.c', 'run.c', 'stack.c',
       'writer.c'],
      [hdf5_dep],
    ],
  }
endif

plugins = []
foreach folder, recipe : plugin_recipes
  sources = [folder / 'plugin.c']
  foreach source : recipe[0]
    sources += folder / source
  endforeach
  plugins += shared_module('gstreticle' + folder, sources,
    dependencies: [gstreticle_dep, recipe[1]],
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: get_option('libdir') / 'gstreamer-1.0',
    install_rpath: '$ORIGIN/..',
  )
endforeach
plugin_dir = meson.current_build_dir()
meson.add_devenv({'GST_PLUGIN_PATH': plugin_dir}, method: 'prepend')
