kernel_sources += files('edges.c', 'probe.c')
simd_sources += files('probe_simd.c')
