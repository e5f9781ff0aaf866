plugins += shared_module('gstreticleresults',
  'plugin.c', 'resultjson.c',
  dependencies: [gstreticle_dep, dependency('jansson', version: '>= 2.7')],
  kwargs: plugin_settings,
)
