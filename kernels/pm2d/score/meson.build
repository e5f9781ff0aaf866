kernel_sources += files('peaks.c', 'score.c', 'sliced.c')
