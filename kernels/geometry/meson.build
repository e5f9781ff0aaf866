kernel_sources += files('homography.c', 'spatial_hash.c')
