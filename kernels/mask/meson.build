kernel_sources += files('defects.c', 'mask.c')
simd_sources += files('candidates_simd.c')
