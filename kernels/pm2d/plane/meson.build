kernel_sources += files('rectify.c')
