plugins += shared_module('gstreticleresults',
  'plugin.c', 'profilesink.c', 'resultjson.c',
  dependencies: [gstreticle_dep, jansson_dep],
  kwargs: plugin_settings,
)
