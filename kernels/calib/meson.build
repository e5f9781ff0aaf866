kernel_sources += files('calibration.c',
  'file.c', 'lens.c', 'sampling.c', 'topview.c', 'world.c')
