/* Crops, masks, trains, reads and writes recipes, with the code of the trainer. */
#include "pm2d/recipe.h"

#include "core/memory.h"
#include "pm2d/train/compose.h"
#include "pm2d/train/file.h"
#include "pm2d/train/trainer_private.h"

void reticle_pm2d_recipe_clear(ReticlePm2dRecipe *recipe)
{
    reticle_free(recipe->picture.data);
    reticle_free(recipe->mask.data);
    *recipe = (ReticlePm2dRecipe){0};
}

bool reticle_pm2d_recipe_crop(const ReticlePm2dRecipe *whole, ReticleRect rect,
                              ReticlePm2dRecipe *part, ReticleError *error)
{
    *part = (ReticlePm2dRecipe){.training = whole->training};
    if (!pm2d_check_rect(&whole->picture, rect, error))
        return false;
    if (part->training.has_origin) {
        part->training.origin_x -= rect.x;
        part->training.origin_y -= rect.y;
    }
    if (pm2d_copy_rect(&whole->picture, rect, &part->picture, error) &&
        (!whole->mask.data || pm2d_copy_rect(&whole->mask, rect, &part->mask, error)))
        return true;
    reticle_pm2d_recipe_clear(part);
    return false;
}

bool reticle_pm2d_recipe_mask(ReticlePm2dRecipe *recipe, const ReticleImage *shades,
                              ReticleError *error)
{
    return pm2d_add_mask(&recipe->mask, &recipe->picture, shades, error);
}

ReticlePm2dModel *reticle_pm2d_recipe_train(const ReticlePm2dRecipe *recipe, ReticleError *error)
{
    return reticle_pm2d_model_train(&recipe->picture, recipe->mask.data ? &recipe->mask : NULL,
                                    &recipe->training, error);
}

void *reticle_pm2d_recipe_write(const ReticlePm2dRecipe *recipe, size_t *size, ReticleError *error)
{
    return pm2d_write_version_1(recipe, size, error);
}

bool reticle_pm2d_recipe_read(const void *bytes, size_t size, ReticlePm2dRecipe *recipe,
                              ReticleError *error)
{
    *recipe = (ReticlePm2dRecipe){0};
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_read(bytes, size, error);
    const bool composed = trainer && pm2d_compose_recipe(trainer, recipe, error);
    reticle_pm2d_trainer_free(trainer);
    if (!composed)
        reticle_pm2d_recipe_clear(recipe);
    return composed;
}
