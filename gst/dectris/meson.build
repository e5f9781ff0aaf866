plugins += shared_module('gstreticledectris',
  'cbortree.c', 'dectrissrc.c', 'link.c', 'message.c', 'payload.c', 'plugin.c', 'roll.c', 'v1.c',
  'v2.c',
  dependencies: [gstreticle_dep, zmq_dep, cbor_dep, jansson_dep],
  kwargs: plugin_settings,
)
