/* Trained models, from files and to them. */
#pragma once

#include "matchsettings.h"
#include "pm2d/recipe.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReticlePm2dRecipe, reticle_pm2d_recipe_clear)

/* Reference-counted, and never changed once made. */
typedef struct {
    ReticlePm2dRecipe recipe;
    ReticlePm2dModel *model;
    GBytes *outlines[RETICLE_PM2D_MAX_MODEL_LEVELS]; /* ReticlePm2dStroke */
} Pm2dTrained;

#define pm2d_trained_ref(trained) ((Pm2dTrained *)g_atomic_rc_box_acquire(trained))
void pm2d_trained_unref(gpointer trained);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pm2dTrained, pm2d_trained_unref)

/* Trains on a rectangle of the recipe, or on all of it if `rect` is empty. What is set in
 * `training` replaces the recipe's own. */
Pm2dTrained *pm2d_trained_new(const ReticlePm2dRecipe *whole, ReticleRect rect,
                              const ReticlePm2dTraining *training, ReticleError *error);

/* From a picture, whose alpha is a mask, or from a model file. The error names the file. */
Pm2dTrained *pm2d_trained_load(const Pm2dModelSettings *settings, ReticleError *error);

/* The file appears whole or not at all, and replaces nothing but a model file. */
bool pm2d_trained_save(const Pm2dTrained *trained, const char *path, ReticleError *error);
