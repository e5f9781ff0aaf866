# The fuzzer compiles these too.
message_sources = files('array.c', 'cbortree.c', 'experiment.c', 'message.c', 'parse.c',
  'tracker.c', 'v1.c', 'v2.c')
plugins += shared_module('gstreticledectris',
  'assembler.c', 'connection.c', 'dectrissrc.c', 'plugin.c', 'relay.c', message_sources,
  dependencies: [gstreticle_dep, zmq_dep, cbor_dep, jansson_dep],
  kwargs: plugin_settings,
)
