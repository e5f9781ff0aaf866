kernel_sources += files('framecodec.c', 'framecodec_c.c', 'unpack.c')
simd_sources += files('byte_offset_simd.c', 'md5_simd.c')
