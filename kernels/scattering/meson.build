kernel_sources += files('detectors.c', 'geometry.c', 'poni.c')
