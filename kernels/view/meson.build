kernel_sources += files('orientations.c', 'view.c')
