kernel_sources += files('channels.c', 'compose.c', 'file.c', 'grey.c', 'recipe.c', 'saliency.c', 'symmetry.c', 'train.c', 'trainer.c')
