kernel_sources += files('pairing.c', 'tracker.c', 'travel.c')
