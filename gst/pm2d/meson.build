plugins += shared_module('gstreticlepm2d',
  'deeppicture.c', 'drawing.c', 'finder.c', 'matchresult.c', 'matchsettings.c', 'matchsetup.c', 'modelfile.c',
  'modelstore.c', 'picture.c', 'plugin.c', 'pm2dmatch.c', 'pm2doverlay.c', 'pm2dspread.c',
  'pm2dtestsrc.c',
  dependencies: [
    gstreticle_dep, dependency('cairo'), dependency('gdk-pixbuf-2.0'), dependency('libjpeg'),
    dependency('libpng'), dependency('libtiff-4', version: '>= 4.5'),
  ],
  kwargs: plugin_settings,
)
