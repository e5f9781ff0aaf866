kernel_sources += files('calibrator.c', 'coverage.c', 'lensfit.c', 'views.c')
