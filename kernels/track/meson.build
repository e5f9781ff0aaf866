kernel_sources += files('tracker.c')
