plugins += shared_module('gstreticledetector',
  'bslz4decode.c', 'bslz4encode.c', 'codec.c', 'detectortestsrc.c', 'deviceshard.c', 'framefold.c', 'gathering.c',
  'plugin.c', 'scalarview.c', 'shadowfind.c',
  dependencies: gstreticle_dep,
  kwargs: plugin_settings,
)
