kernel_sources += files('compose.c', 'file.c', 'grey.c', 'recipe.c', 'saliency.c', 'symmetry.c', 'train.c', 'trainer.c')
