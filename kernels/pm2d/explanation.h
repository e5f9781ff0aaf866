/* Explains why a search missed a part: gives the best pose near a point with every gate off, the
 * stage that dropped it, and the settings that find it. */
#pragma once

#include "matcher.h"

/* What kept a pose from becoming a match, in the order in which a search meets these. */
typedef enum {
    RETICLE_PM2D_NOT_LOST,           /* the search found the part */
    RETICLE_PM2D_LOST_AT_EDGES,      /* no pose near the point fits at all */
    RETICLE_PM2D_LOST_AT_CONTRAST,   /* its edges are fainter than the pyramid's min-contrast */
    RETICLE_PM2D_LOST_AT_POLARITY,   /* bright and dark have changed places */
    RETICLE_PM2D_LOST_AT_SCALE,      /* it lies outside the range of scales */
    RETICLE_PM2D_LOST_AT_ANGLE,      /* it lies outside the range of angles */
    RETICLE_PM2D_LOST_AT_REGION,     /* its origin lies outside the region */
    RETICLE_PM2D_LOST_AT_LIMIT,      /* the timeout or the work limit ended the search */
    RETICLE_PM2D_LOST_AT_COARSE,     /* the coarse levels of the pyramid gave no candidate for it */
    RETICLE_PM2D_LOST_AT_FIT,        /* its shape is further off than fit and tolerance allow */
    RETICLE_PM2D_LOST_AT_VISIBILITY, /* too much of it lies outside the frame */
    RETICLE_PM2D_LOST_AT_SCORE,
    RETICLE_PM2D_LOST_AT_VERIFICATION,
    RETICLE_PM2D_LOST_AT_SUPPRESSION, /* a better match took its place or its edges */
    RETICLE_PM2D_LOST_AT_RESIDUAL,
    RETICLE_PM2D_LOST_AT_CLUTTER,
    RETICLE_PM2D_LOST_AT_SELECTION, /* max-matches better matches came before it */
} ReticlePm2dLoss;

/* Returns the name that results give to a stage, such as "scale", or NULL for NOT_LOST. */
RETICLE_API const char *reticle_pm2d_loss_name(ReticlePm2dLoss loss);

/* An explanation never changes, and refers to nothing outside itself. */
typedef struct ReticlePm2dExplanation ReticlePm2dExplanation;

/* Fails unless (x, y) lies on a pixel of a frame of this size. */
RETICLE_API bool reticle_pm2d_explain_check(double x, double y, int width, int height,
                                            ReticleError *error);

/* Explains what reticle_pm2d_matcher_find() does at the point (x, y) with the same arguments. The
 * matcher, its last result included, is left as it is. The function runs tens of searches on the
 * CPU, some of them on the whole frame. */
RETICLE_API ReticlePm2dExplanation *
reticle_pm2d_explain(const ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                     const ReticlePm2dPyramid *pyramid, const ReticlePm2dOptions *options, double x,
                     double y, int n_threads, ReticleError *error);
RETICLE_API void reticle_pm2d_explanation_free(ReticlePm2dExplanation *explanation);

RETICLE_API ReticlePm2dLoss
reticle_pm2d_explanation_lost_at(const ReticlePm2dExplanation *explanation);

/* Returns the same as an English sentence. */
RETICLE_API const char *reticle_pm2d_explanation_reason(const ReticlePm2dExplanation *explanation);

/* Returns the best pose near the point, or NULL if none fits. */
RETICLE_API const ReticlePm2dMatch *
reticle_pm2d_explanation_match(const ReticlePm2dExplanation *explanation);

/* These give more about that pose, as the matcher's functions of the same names do. */
RETICLE_API const double *
reticle_pm2d_explanation_transform(const ReticlePm2dExplanation *explanation);
RETICLE_API double reticle_pm2d_explanation_growth(const ReticlePm2dExplanation *explanation);
RETICLE_API double reticle_pm2d_explanation_margin(const ReticlePm2dExplanation *explanation);

/* Returns the number by which the pose was chosen: its score, less deductions for its distance from
 * the point and from the settings. Of several matchers' explanations, the highest is the best. */
RETICLE_API double reticle_pm2d_explanation_merit(const ReticlePm2dExplanation *explanation);

/* Returns whether the pose is so weak that it may be no part at all. */
RETICLE_API bool reticle_pm2d_explanation_is_doubtful(const ReticlePm2dExplanation *explanation);

/* The advice is a list of settings for the pose's target. A search with all of them has found the
 * pose, and none of them could be left out. It is empty if the part was not lost, or if no settings
 * were found.
 *
 * Returns the name of the setting at `index`, which is that of its property, or NULL past the last.
 * `values` gets one number, or x, y, width and height for "region". The number for "polarity" or
 * "fit" is that of its enum. */
RETICLE_API const char *reticle_pm2d_explanation_advice(const ReticlePm2dExplanation *explanation,
                                                        size_t index, double values[4]);

/* Returns how many more matches the advice gives in the frame, besides the pose. They may be parts
 * that were missed for the same reason, or false matches. */
RETICLE_API size_t
reticle_pm2d_explanation_other_matches(const ReticlePm2dExplanation *explanation);
