kernel_sources += files('world.c')
