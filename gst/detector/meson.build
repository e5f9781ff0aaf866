plugins += shared_module('gstreticledetector',
  'accumulator.c', 'bslz4decode.c', 'bslz4encode.c', 'detectortestsrc.c', 'framefold.c', 'plugin.c',
  'framegeometry.c', 'annotations.c', 'radialprofile.c', 'scalarview.c', 'shadowfind.c', 'spotfind.c', 'tally.c',
  'gpupart.c', 'masksink.c',
  dependencies: [gstreticle_dep, dependency('cairo')],
  kwargs: plugin_settings,
)
