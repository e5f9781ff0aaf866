/* A model: the edges of a part, at each pyramid level that still shows them clearly. */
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

/* A model never changes once it is trained, so any number of threads and matchers may share it. */
typedef struct ReticlePm2dModel ReticlePm2dModel;

/* The settings of training. A field that is 0 is chosen from the picture. */
typedef struct {
    double min_contrast;       /* the weakest edge, as a sharp step in the picture's grey levels */
    int levels;                /* the number of pyramid levels, level 0 included */
    int features;              /* per variant at the top level; the next level has twice as many */
    int symmetry;              /* the order of rotational symmetry, or RETICLE_PM2D_ROUND */
    bool has_origin;           /* if false, the origin is the picture's centre */
    double origin_x, origin_y; /* the point of the picture whose position a match gives */
} ReticlePm2dTraining;

#define RETICLE_PM2D_TRAINING_DEFAULTS RETICLE_VALUE(ReticlePm2dTraining, 0, 0, 0, 0, false, 0, 0)

/* Trains a model on a U8 or U16 picture of the part. `mask` is NULL, or a U8 image of the same size
 * that is 0 where edges are to be ignored. `asked` may be NULL for the defaults. Fails if the
 * picture has too few edges. */
RETICLE_API ReticlePm2dModel *reticle_pm2d_model_train(const ReticleImage *picture,
                                                       const ReticleImage *mask,
                                                       const ReticlePm2dTraining *asked,
                                                       ReticleError *error);
RETICLE_API void reticle_pm2d_model_free(ReticlePm2dModel *model);

/* A model's size, and the settings that training was given or chose. */
typedef struct {
    int width, height;              /* of the picture */
    double part_width, part_height; /* of the bounding box of the model's edges */
    double origin_x, origin_y;
    double min_contrast;
    int levels, features, symmetry;
    int edges; /* the length of the contours that a score counts, in pixels */
} ReticlePm2dModelInfo;

RETICLE_API ReticlePm2dModelInfo reticle_pm2d_model_info(const ReticlePm2dModel *model);

/* A stroke is a short piece of the model's contour: the line from (x - dx, y - dy) to (x + dx, y +
 * dy), in pixels from the model's origin. */
typedef struct {
    float x, y, dx, dy;
} ReticlePm2dStroke;

/* Returns the contours of the model's level that is nearest to `level`, for drawing. The strokes
 * are valid as long as the model. */
RETICLE_API const ReticlePm2dStroke *reticle_pm2d_model_outline(const ReticlePm2dModel *model,
                                                                int level, size_t *n_strokes);
