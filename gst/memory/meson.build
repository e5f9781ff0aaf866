library_sources += files(
  'decoded.c',
  'device.c',
  'devicepool.c',
  'frame.c',
  'pinned.c',
  'pool.c',
  'seriesrange.c',
)
cuda_glue_source = files(have_cuda ? 'cuda.c' : 'cuda_none.c')
library_sources += cuda_glue_source
