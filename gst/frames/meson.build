plugins += shared_module('gstreticleframes',
  'filelist.c',
  'framesrc.c',
  'plugin.c',
  'readahead.c',
  dependencies: gstreticle_dep,
  kwargs: plugin_settings,
)
