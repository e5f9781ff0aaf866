/* The settings and results of a matcher that the structs of matcher.h have no room for, as whole
 * structs. matcher.h has a function for each member, and states its meaning.
 *
 * The plugins use this header. It is not installed, and its declarations may change. */
#pragma once

#include "pm2d/matcher.h"

typedef struct {
    ReticlePm2dFit fit;
    double tolerance;    /* in pixels; 0: automatic */
    double max_clutter;  /* 1: no limit */
    double max_residual; /* in pixels; 0: no limit */
} ReticlePm2dFitSettings;

#define RETICLE_PM2D_FIT_DEFAULTS \
    RETICLE_VALUE(ReticlePm2dFitSettings, RETICLE_PM2D_FIT_AUTO, 0, 1, 0)

/* Fails if a setting is outside its range, or the tolerance is too large for the target. */
RETICLE_API bool reticle_pm2d_fit_settings_check(const ReticlePm2dFitSettings *settings,
                                                 const ReticlePm2dTarget *target,
                                                 ReticleError *error);

/* Checks and stores one target's settings. Call it between searches; it is cheap enough to call for
 * every frame. */
RETICLE_API bool reticle_pm2d_matcher_set_fit_settings(ReticlePm2dMatcher *matcher, size_t target,
                                                       const ReticlePm2dFitSettings *settings,
                                                       ReticleError *error);

typedef struct {
    double transform[9];
    double growth, margin;
    /* From the model's picture to the top view of a calibrated search, and otherwise `transform`.
     */
    double top_view_transform[9];
    ReticlePm2dPlace world; /* of a calibrated search; otherwise all zeros */
} ReticlePm2dDetails;

/* Returns one item for each match of the last search, valid as long as the matches. */
RETICLE_API const ReticlePm2dDetails *
reticle_pm2d_matcher_details(const ReticlePm2dMatcher *matcher);

/* Moves a match of `model` from a top view's pixels to the frame's, as a calibrated search does. */
RETICLE_API void reticle_pm2d_match_to_frame(const ReticleTopView *view,
                                             const ReticlePm2dModel *model, ReticlePm2dMatch *match,
                                             ReticlePm2dDetails *details);
