message_sources = files('cbortree.c', 'message.c', 'payload.c', 'v1.c', 'v2.c')
plugins += shared_module('gstreticledectris',
  'dectrissrc.c', 'link.c', 'plugin.c', 'roll.c', message_sources,
  dependencies: [gstreticle_dep, zmq_dep, cbor_dep, jansson_dep],
  kwargs: plugin_settings,
)
