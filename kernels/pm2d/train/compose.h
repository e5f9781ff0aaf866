/* Turns what a trainer holds into one picture and one mask. */
#pragma once

#include "pm2d/recipe.h"
#include "pm2d/train/view.h"
#include "pm2d/trainer.h"

/* Fills an empty recipe, which the caller clears even after a failure. */
bool pm2d_compose_recipe(ReticlePm2dTrainer *trainer, ReticlePm2dRecipe *recipe,
                         ReticleError *error);

/* Gives the view that training reads, and the views that it is the mean of, if there are several
 * pictures. The caller clears all views and frees `*samples`. */
bool pm2d_compose_views(const ReticlePm2dTrainer *trainer, Pm2dView *view, Pm2dView **samples,
                        size_t *n_samples, ReticleError *error);
