plugins += shared_module('gstreticlepm2d',
  'drawing.c', 'matchresult.c', 'matchsettings.c', 'matchsetup.c', 'modelfile.c', 'modelstore.c',
  'picture.c', 'plugin.c', 'pm2dmatch.c', 'pm2doverlay.c', 'pm2dspread.c', 'pm2dtestsrc.c',
  dependencies: [
    gstreticle_dep, dependency('cairo'), dependency('gdk-pixbuf-2.0'), dependency('libjpeg'),
    dependency('libpng'),
  ],
  kwargs: plugin_settings,
)
