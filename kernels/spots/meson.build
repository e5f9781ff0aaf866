kernel_sources += files(
  'gpu.c',
  'ice.c',
  'label.c',
  'spots.c',
  'spots_c.c',
  'summary.c',
  'threshold.c',
)
simd_sources += files('spots_simd.c')
cuda_sources += files('spots.cu')
