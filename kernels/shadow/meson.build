kernel_sources += files(
  'background.c',
  'cells.c',
  'centre.c',
  'crowding.c',
  'holders.c',
  'outline.c',
  'regions.c',
  'response.c',
  'rim.c',
  'rings.c',
  'shadow.c',
  'strip.c',
)
simd_sources += files('pixels_simd.c')
