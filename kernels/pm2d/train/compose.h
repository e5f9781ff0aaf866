/* Turns what a trainer holds into one picture and one mask. */
#pragma once

#include "pm2d/recipe.h"
#include "pm2d/trainer.h"

/* Fills an empty recipe, which the caller clears even after a failure. */
bool pm2d_compose_recipe(ReticlePm2dTrainer *trainer, ReticlePm2dRecipe *recipe,
                         ReticleError *error);
