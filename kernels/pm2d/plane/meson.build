kernel_sources += files('rectification.c', 'rectify.c')
