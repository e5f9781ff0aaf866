kernel_sources += files('view.c')
