plugins += shared_module('gstreticlehdf5',
  'destination.c', 'h5.c', 'hdf5sink.c', 'hdf5src.c', 'locate.c', 'plugin.c', 'run.c', 'stack.c',
  'writer.c',
  dependencies: [gstreticle_dep, hdf5_dep],
  kwargs: plugin_settings,
)
