picture_libraries = [
  dependency('gdk-pixbuf-2.0'), dependency('libjpeg'), dependency('libpng'),
  dependency('libtiff-4', version: '>= 4.5'),
]
# The command uses it too.
picture_dep = declare_dependency(
  link_with: static_library('picture', 'deeppicture.c', 'picture.c',
    dependencies: [gstreticle_dep, picture_libraries],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: picture_libraries,
)
plugins += shared_module('gstreticlepm2d',
  'drawing.c', 'finder.c', 'matchresult.c', 'matchsettings.c', 'matchsetup.c', 'modelfile.c',
  'modelstore.c', 'pacing.c', 'plugin.c', 'pm2dmatch.c', 'pm2doverlay.c', 'pm2dspread.c',
  'pm2dtestsrc.c',
  dependencies: [gstreticle_dep, picture_dep, dependency('cairo')],
  kwargs: plugin_settings,
)
