kernel_sources += files(
  'convert.c',
  'cpu.c',
  'error.c',
  'image.c',
  'memory.c',
  'narrow.c',
  'parallel.c',
  'stats.c',
)
simd_sources += files('narrow_simd.c')
kernel_sources += have_cuda ? files('driver.c', 'gpu.c', 'transfer.c') : files('gpu_none.c')
kernel_sources += get_option('tuning') ? files('tuning.c') : []
