/* A model: the edges of a part, at each pyramid level where they are still clear. */
#pragma once

#include "../core/image.h"

#define RETICLE_PM2D_MAX_MODEL_SIDE 16384
#define RETICLE_PM2D_MAX_MODEL_LEVELS 8
#define RETICLE_PM2D_MIN_TOP_FEATURES 12
#define RETICLE_PM2D_MAX_TOP_FEATURES 256
#define RETICLE_PM2D_MAX_SYMMETRY 4096
/* The symmetry of a part that looks the same at every angle. */
#define RETICLE_PM2D_ROUND (-1)
/* How far an origin may lie from the picture, in pixels. */
#define RETICLE_PM2D_MAX_ORIGIN 1e6

/* It never changes once trained, so any number of threads and matchers may share it. */
typedef struct ReticlePm2dModel ReticlePm2dModel;

/* Whatever is 0 follows from the picture. */
typedef struct {
    double min_contrast; /* the weakest edge, as a sharp step in the picture's grey levels */
    int levels;          /* of the pyramid, level 0 included */
    int features;        /* at the top level; the next has twice as many */
    int symmetry;        /* how often the part repeats itself in a turn, or RETICLE_PM2D_ROUND */
    bool has_origin;     /* else it is the picture's centre */
    double origin_x, origin_y;
} ReticlePm2dTraining;

#define RETICLE_PM2D_TRAINING_DEFAULTS RETICLE_VALUE(ReticlePm2dTraining, 0, 0, 0, 0, false, 0, 0)

/* Trains on a U8 or U16 picture of the part. `mask` is NULL, or U8 of the same size and 0 where
 * edges are to be ignored. `asked` may be NULL. Fails if too few edges are left. */
RETICLE_API ReticlePm2dModel *reticle_pm2d_model_train(const ReticleImage *picture,
                                                       const ReticleImage *mask,
                                                       const ReticlePm2dTraining *asked,
                                                       ReticleError *error);
RETICLE_API void reticle_pm2d_model_free(ReticlePm2dModel *model);

/* What training chose, or was told. */
typedef struct {
    int width, height;              /* of the picture */
    double part_width, part_height; /* of its edges' bounding box */
    double origin_x, origin_y;
    double min_contrast;
    int levels, features, symmetry;
    int edges; /* the length of the contours that a score counts, in pixels */
} ReticlePm2dModelInfo;

RETICLE_API ReticlePm2dModelInfo reticle_pm2d_model_info(const ReticlePm2dModel *model);

/* A short piece of the model's contour: from (x, y) - (dx, dy) to (x, y) + (dx, dy), in pixels from
 * the model's origin. */
typedef struct {
    float x, y, dx, dy;
} ReticlePm2dStroke;

/* The contours of one of the model's levels, for drawing. They last as long as the model. */
RETICLE_API const ReticlePm2dStroke *reticle_pm2d_model_outline(const ReticlePm2dModel *model,
                                                                int level, size_t *n_strokes);
