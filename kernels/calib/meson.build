kernel_sources += files(
  'board.c', 'calibration.c', 'corner.c', 'file.c', 'leastsquares.c', 'lens.c',
  'planefit.c', 'planemodel.c', 'sampling.c', 'topview.c', 'world.c',
)
subdir('calibrator')
