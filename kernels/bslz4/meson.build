kernel_sources += files(
  'bslz4_c.c',
  'chunk.c',
  'decode.c',
  'encode.c',
  'gpu.c',
  'kindred.c',
  'parcel.c',
)
simd_sources += files('bslz4_simd.c')
gfni_sources += files('bslz4_simd.c')
cuda_sources += files('bslz4.cu')
