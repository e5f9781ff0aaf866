kernel_sources += files(
  'bslz4_c.c',
  'chunk.c',
  'codecs.c',
  'decode.c',
  'encode.c',
  'gpu.c',
  'index.c',
  'upload.c',
)
simd_sources += files('bslz4_simd.c')
gfni_sources += files('bslz4_simd.c')
cuda_sources += files('bslz4.cu')
