plugins += shared_module('gstreticlempi', 'mpigather.c', 'mpireduce.c', 'plugin.c', 'ranks.c',
  dependencies: [gstreticle_dep, mpi_dep],
  kwargs: plugin_settings,
)
