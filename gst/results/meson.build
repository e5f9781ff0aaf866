# The command uses it too.
json_dep = declare_dependency(
  link_with: static_library('json', 'json.c',
    dependencies: [gstreticle_dep, jansson_dep],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: jansson_dep,
)
plugins += shared_module('gstreticleresults',
  'plugin.c', 'resultjson.c',
  dependencies: [gstreticle_dep, json_dep],
  kwargs: plugin_settings,
)
