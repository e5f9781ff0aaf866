kernel_sources += files(
  'convert/convert.c',
  'cpu.c',
  'error.c',
  'fletcher32.c',
  'image.c',
  'memory.c',
  'convert/narrow.c',
  'parallel.c',
  'stats.c',
  'text/text.c',
  'validrange.c',
)
simd_sources += files('convert/narrow_simd.c')
if have_cuda
  cuda_core_sources = files(
    'cuda/allocation.c',
    'cuda/context.c',
    'cuda/driver.c',
    'cuda/graph.c',
    'cuda/stream.c',
    'cuda/transfer.c',
  )
  kernel_sources += cuda_core_sources
else
  kernel_sources += files('cuda/disabled.c')
endif
kernel_sources += get_option('tuning') ? files('tuning.c') : []
