kernel_sources += files('spatial_hash.c')
