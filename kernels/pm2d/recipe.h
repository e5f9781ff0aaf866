/* A recipe: everything that a model is trained from. It is what a model file holds.
 *
 * Training takes about as long as decoding the picture would, and a file of pixels and settings
 * stays true whatever later releases change in the search. docs/formats.md has the layout. */
#pragma once

#include "model.h"

#define RETICLE_PM2D_FILE_VERSION 1

/* It owns its images. All zeros is an empty one. */
typedef struct {
    ReticleImage picture; /* U8 or U16 */
    ReticleImage mask;    /* it has no data if nothing is masked */
    ReticlePm2dTraining training;
} ReticlePm2dRecipe;

RETICLE_API void reticle_pm2d_recipe_clear(ReticlePm2dRecipe *recipe);

/* Copies a rectangle of `whole`, whose images may be views. An origin stays on the same pixel. */
RETICLE_API bool reticle_pm2d_recipe_crop(const ReticlePm2dRecipe *whole, ReticleRect rect,
                                          ReticlePm2dRecipe *part, ReticleError *error);

/* Also hides what is dark in `shades`, which is U8 or U16 of the picture's size: below the middle
 * between 0 and its brightest pixel. So 0 and 1 serve as well as 0 and 255. */
RETICLE_API bool reticle_pm2d_recipe_mask(ReticlePm2dRecipe *recipe, const ReticleImage *shades,
                                          ReticleError *error);

RETICLE_API ReticlePm2dModel *reticle_pm2d_recipe_train(const ReticlePm2dRecipe *recipe,
                                                        ReticleError *error);

/* Whether a file that starts with these bytes is meant as a model file. */
RETICLE_API bool reticle_pm2d_is_model_file(const void *bytes, size_t size);

/* The bytes of the model file; reticle_free() them. */
RETICLE_API void *reticle_pm2d_recipe_write(const ReticlePm2dRecipe *recipe, size_t *size,
                                            ReticleError *error);
RETICLE_API bool reticle_pm2d_recipe_read(const void *bytes, size_t size, ReticlePm2dRecipe *recipe,
                                          ReticleError *error);
