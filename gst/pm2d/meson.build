plugins += shared_module('gstreticlepm2d',
  'drawing.c', 'finder.c', 'matchresult.c', 'matchsettings.c', 'matchsetup.c', 'modelfile.c',
  'modelstore.c', 'pacing.c', 'plugin.c', 'pm2dmatch.c', 'pm2doverlay.c', 'pm2dspread.c',
  'pm2dtestsrc.c',
  dependencies: [gstreticle_dep, picture_dep, dependency('cairo')],
  kwargs: plugin_settings,
)
