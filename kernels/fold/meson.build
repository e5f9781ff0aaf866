kernel_sources += files(
  'fold.c',
  'fold_c.c',
  'fold_orc.c',
  'fused.c',
  'gpu.c',
  'projection.c',
  'variance.c',
)
simd_sources += files('bitsliced_simd.c', 'fold_simd.c')
x86_sources += files('fold_x86.c')
orc_programs += files('fold_rows.orc')
cuda_sources += files('fold.cu')
