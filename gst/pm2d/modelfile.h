/* Trains models from picture files, model files and frames, and saves them as model files. */
#pragma once

#include "matchsettings.h"
#include "pm2d/recipe.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReticlePm2dRecipe, reticle_pm2d_recipe_clear)

/* A trained model with the recipe that it was made from. It is reference-counted and never changes.
 */
typedef struct {
    ReticlePm2dRecipe recipe;
    ReticlePm2dModel *model;
    GBytes *outlines[RETICLE_PM2D_MAX_MODEL_LEVELS]; /* ReticlePm2dStroke, by level */
} Pm2dTrained;

#define pm2d_trained_ref(trained) ((Pm2dTrained *)g_atomic_rc_box_acquire(trained))
void pm2d_trained_unref(gpointer trained);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pm2dTrained, pm2d_trained_unref)

/* Trains on a rectangle of the recipe, or on all of it if `rect` is empty. The non-zero
 * members of `training` override the recipe's. */
Pm2dTrained *pm2d_trained_new(const ReticlePm2dRecipe *whole, ReticleRect rect,
                              const ReticlePm2dTraining *training, ReticleError *error);

/* Trains on a picture, whose alpha channel is a mask, or on a model file. The error names the file.
 */
Pm2dTrained *pm2d_trained_load(const Pm2dModelSettings *settings, ReticleError *error);

/* Writes a model file atomically. It refuses to replace any file but a model file or an empty one.
 */
bool pm2d_trained_save(const Pm2dTrained *trained, const char *path, ReticleError *error);
