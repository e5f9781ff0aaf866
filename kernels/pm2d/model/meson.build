kernel_sources += files('align.c', 'model.c', 'nonrigid.c')
