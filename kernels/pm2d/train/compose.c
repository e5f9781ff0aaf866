/* Composes the picture that a trainer's model is trained on, and trains it. */
#include "pm2d/train/compose.h"

#include "pm2d/train/grey.h"

bool pm2d_compose_recipe(ReticlePm2dTrainer *trainer, ReticlePm2dRecipe *recipe,
                         ReticleError *error)
{
    if (trainer->n_pictures == 0)
        return RETICLE_FAIL(error, INVALID, "there is no picture and no shape to train on");
    const Pm2dPicture *first = &trainer->pictures[0];
    const ReticleImage *mask = &trainer->mask;
    recipe->training = trainer->training;
    return pm2d_picture_grey(trainer, first, &recipe->picture, error) &&
           (!mask->data ||
            pm2d_copy_rect(mask, reticle_image_bounds(mask), &recipe->mask, error)) &&
           (!first->alpha.data ||
            pm2d_add_mask(&recipe->mask, &recipe->picture, &first->alpha, error));
}

ReticlePm2dModel *reticle_pm2d_trainer_train(ReticlePm2dTrainer *trainer, ReticleError *error)
{
    ReticlePm2dRecipe recipe = {0};
    ReticlePm2dModel *model = pm2d_compose_recipe(trainer, &recipe, error)
                                  ? reticle_pm2d_recipe_train(&recipe, error)
                                  : NULL;
    reticle_pm2d_recipe_clear(&recipe);
    return model;
}
