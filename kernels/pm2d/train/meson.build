kernel_sources += files('recipe.c', 'symmetry.c', 'train.c')
