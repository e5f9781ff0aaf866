kernel_sources += files('calibration.c', 'lens.c', 'sampling.c', 'topview.c', 'world.c')
