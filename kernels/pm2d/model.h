/* A model: the edges of a part, at each pyramid level where they are still clear. */
#pragma once

#include "core/image.h"

#define RETICLE_PM2D_MAX_MODEL_SIDE 16384

/* It never changes once trained, so any number of threads and matchers may share it. */
typedef struct ReticlePm2dModel ReticlePm2dModel;

/* A short piece of the model's contour: from (x, y) - (dx, dy) to (x, y) + (dx, dy), in pixels from
 * the model's origin. */
typedef struct {
    float x, y, dx, dy;
} ReticlePm2dStroke;

/* Trains on a U8 or U16 picture of the part, whose centre becomes the origin. The contrast, the
 * levels and the feature counts follow from the picture. `mask` is NULL, or U8 of the same size
 * and 0 where edges are to be ignored. Fails if too few edges are left. */
RETICLE_API ReticlePm2dModel *reticle_pm2d_model_train(const ReticleImage *picture,
                                                       const ReticleImage *mask,
                                                       ReticleError *error);
RETICLE_API void reticle_pm2d_model_free(ReticlePm2dModel *model);

/* The contour, for drawing. It lasts as long as the model. */
RETICLE_API const ReticlePm2dStroke *reticle_pm2d_model_outline(const ReticlePm2dModel *model,
                                                                size_t *n_strokes);
