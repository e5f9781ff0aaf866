plugins += shared_module('gstreticlehdf5',
  'description.c', 'destination.c', 'facts.c', 'follower.c', 'h5.c', 'hdf5sink.c', 'hdf5src.c',
  'locate.c', 'picking.c', 'planes.c', 'plugin.c', 'projectionfile.c', 'run.c', 'stack.c',
  'virtual.c', 'writer.c',
  dependencies: [gstreticle_dep, hdf5_dep],
  kwargs: plugin_settings,
)
