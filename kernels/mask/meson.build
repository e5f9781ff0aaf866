kernel_sources += files('defects.c', 'mask.c')
