kernel_sources += files('maps.c', 'pyramid.c')
