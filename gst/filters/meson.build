# The fuzzer compiles these too.
filter_parser_sources = files('edgelist.c', 'kernelbank.c')
plugins += shared_module('gstreticlefilters',
  'conv3x3.c', 'dnfr.c', 'plugin.c', filter_parser_sources,
  dependencies: [gstreticle_dep, csv_dep],
  kwargs: plugin_settings,
)
