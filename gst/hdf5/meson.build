plugins += shared_module('gstreticlehdf5',
  'datasets.c', 'h5.c', 'hdf5sink.c', 'hdf5src.c', 'metadata.c', 'plainstack.c', 'plugin.c',
  'run.c', 'stack.c', 'units.c', 'virtualstack.c', 'writer.c',
  dependencies: [gstreticle_dep, hdf5_dep, udunits_dep],
  kwargs: plugin_settings,
)
