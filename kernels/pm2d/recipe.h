/* A recipe is the plainest input of training: one grey picture, a mask and the settings. A model
 * file of version 1 holds exactly a recipe. trainer.h has all that a model can be trained from. */
#pragma once

#include "model.h"

/* The version of the files that reticle_pm2d_recipe_write() makes. */
#define RETICLE_PM2D_FILE_VERSION 1

/* A recipe owns its images. All zeros is an empty recipe. */
typedef struct {
    ReticleImage picture; /* U8 or U16 */
    ReticleImage mask;    /* U8; its `data` is NULL if nothing is masked */
    ReticlePm2dTraining training;
} ReticlePm2dRecipe;

/* Frees the images, and leaves the recipe empty. */
RETICLE_API void reticle_pm2d_recipe_clear(ReticlePm2dRecipe *recipe);

/* Copies a rectangle of `whole` into a new recipe. The images of `whole` may be views. An origin
 * stays on the same pixel of the part. */
RETICLE_API bool reticle_pm2d_recipe_crop(const ReticlePm2dRecipe *whole, ReticleRect rect,
                                          ReticlePm2dRecipe *part, ReticleError *error);

/* Adds to the recipe's mask the pixels that are dark in `shades`, a U8 or U16 image of the
 * picture's size. Dark means at most half of its brightest pixel, so a mask of 0 and 1 serves as
 * well as one of 0 and 255. */
RETICLE_API bool reticle_pm2d_recipe_mask(ReticlePm2dRecipe *recipe, const ReticleImage *shades,
                                          ReticleError *error);

/* Calls reticle_pm2d_model_train() on the recipe. */
RETICLE_API ReticlePm2dModel *reticle_pm2d_recipe_train(const ReticlePm2dRecipe *recipe,
                                                        ReticleError *error);

/* Returns whether a file that starts with these bytes is meant to be a model file, even a damaged
 * one. */
RETICLE_API bool reticle_pm2d_is_model_file(const void *bytes, size_t size);

/* Returns the bytes of the recipe's model file. The caller frees them with reticle_free(). */
RETICLE_API void *reticle_pm2d_recipe_write(const ReticlePm2dRecipe *recipe, size_t *size,
                                            ReticleError *error);

/* Reads a model file's bytes into a new recipe. A file of version 2 gives the one picture that
 * stands for its pictures or its shape, without its search settings. Fails for a damaged file or a
 * later version. */
RETICLE_API bool reticle_pm2d_recipe_read(const void *bytes, size_t size, ReticlePm2dRecipe *recipe,
                                          ReticleError *error);
