kernel_sources += files('belt.c', 'diffraction.c')
