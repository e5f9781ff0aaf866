kernel_sources += files(
  'dnfr.c',
  'gpu.c',
  'graph.c',
  'orientation.c',
)
simd_sources += files('dnfr_simd.c')
cuda_sources += files('dnfr.cu')
