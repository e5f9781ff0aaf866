kernel_sources += files('bins.c', 'gpu.c', 'radial.c', 'radial_c.c')
simd_sources += files('radial_simd.c')
cuda_sources += files('radial.cu')
