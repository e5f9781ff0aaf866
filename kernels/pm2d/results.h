/* What pm2dmatch and the Python package both do around a search, so that their results are equal.
 *
 * This header is not installed, and its declarations may change. */
#pragma once

#include "pm2d/details.h"
#include "pm2d/trainer.h"

/* These round a value as results report it. An angle stays in (-180, 180]. */
RETICLE_API double reticle_pm2d_round_angle(double angle);
RETICLE_API double reticle_pm2d_round_score(double score);

/* These round every number that a result reports of a match. */
RETICLE_API void reticle_pm2d_round_match(ReticlePm2dMatch *match);
RETICLE_API void reticle_pm2d_round_details(ReticlePm2dDetails *details);

/* Returns whether the matches of two different matchers are taken for the same part. */
RETICLE_API bool reticle_pm2d_is_same_part(const ReticlePm2dMatch *a, const ReticlePm2dMatch *b);

/* How a model's first picture lies in its copy from reticle_pm2d_trainer_rectify(). */
typedef struct {
    const ReticleTopView *view; /* NULL for a shape or a drawing; it must outlive the struct */
    ReticleRect picture;        /* in the frame */
    int copy_left, copy_top;    /* in the top view */
    double origin_x, origin_y;  /* in the picture */
} ReticlePm2dRectification;

RETICLE_API ReticlePm2dRectification reticle_pm2d_rectification(const ReticlePm2dTrainer *trainer,
                                                                const ReticlePm2dTrainer *rectified,
                                                                const ReticleTopView *view);

/* Makes the corners and the transform of a rectified model's match those of the user's picture. */
RETICLE_API void reticle_pm2d_unrectify_match(const ReticlePm2dRectification *rectification,
                                              ReticlePm2dMatch *match, ReticlePm2dDetails *details);

/* Does the same for the strokes of the rectified model's outline. */
RETICLE_API void reticle_pm2d_unrectify_outline(const ReticlePm2dRectification *rectification,
                                                const ReticlePm2dModel *model,
                                                ReticlePm2dStroke *strokes, size_t n_strokes);

/* Fails if the model `name` can never be found in frames of this size, because it is too large or
 * its region lies outside. The caller makes that a warning. */
RETICLE_API bool reticle_pm2d_target_check_frame(const ReticlePm2dTarget *target, const char *name,
                                                 ReticleRect region, int width, int height,
                                                 double pixel_aspect, ReticleError *error);
