kernel_sources += files('chains.c', 'edges.c', 'probe.c', 'warp.c')
simd_sources += files('probe_simd.c', 'warp_simd.c')
