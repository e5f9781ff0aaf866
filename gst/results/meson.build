plugins += shared_module('gstreticleresults',
  'formatter.c', 'plugin.c', 'profilesink.c', 'resultcsv.c', 'resultjson.c', 'resulttext.c',
  dependencies: [gstreticle_dep, jansson_dep],
  kwargs: plugin_settings,
)
