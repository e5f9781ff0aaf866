kernel_sources += files('camera_c.c', 'converter.c', 'formats.c', 'matches.c', 'mix.c',
  'resample.c', 'samples.c')
simd_sources += files('camera_simd.c')
