kernel_sources += files(
  'conv.c',
  'conv_c.c',
  'conv_orc.c',
  'direct.c',
  'gpu.c',
  'im2col.c',
  'presets.c',
)
simd_sources += files('conv_simd.c')
orc_programs += files('conv_rows.orc')
cuda_sources += files('conv.cu')
