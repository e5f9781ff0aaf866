kernel_sources += files('advice.c', 'explanation.c', 'nearest.c', 'trial.c')
