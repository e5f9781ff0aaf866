kernel_sources += files('chains.c', 'edges.c', 'probe.c')
simd_sources += files('probe_simd.c')
