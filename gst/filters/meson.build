plugins += shared_module('gstreticlefilters',
  'conv3x3.c', 'dnfr.c', 'edgelist.c', 'kernelbank.c', 'plugin.c',
  dependencies: gstreticle_dep,
  kwargs: plugin_settings,
)
