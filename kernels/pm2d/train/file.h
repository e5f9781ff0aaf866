/* What the released recipe functions need of the model file's code. */
#pragma once

#include "pm2d/recipe.h"

/* Returns the bytes of a version 1 file, which holds exactly a recipe. */
void *pm2d_write_version_1(const ReticlePm2dRecipe *recipe, size_t *size, ReticleError *error);
