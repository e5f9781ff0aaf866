/* Finds models in a frame, at any angle and scale within a range.
 *
 * The results do not depend on the instruction set or the number of threads. */
#pragma once

#include "pm2d/model.h"
#include "pm2d/pyramid.h"

#define RETICLE_PM2D_MIN_SCALE 0.125
#define RETICLE_PM2D_MAX_SCALE 8.0
#define RETICLE_PM2D_MAX_COARSE_FACTOR 8

typedef enum {
    RETICLE_PM2D_POLARITY_SAME,
    RETICLE_PM2D_POLARITY_EITHER, /* the whole part may be reversed */
    RETICLE_PM2D_POLARITY_ANY,    /* each edge may be */
} ReticlePm2dPolarity;

/* What to look for. It decides the variants, so it is fixed for a matcher's life. */
typedef struct {
    double angle_min, angle_max; /* degrees; 360 apart or more is the full turn */
    double scale_min, scale_max;
    ReticlePm2dPolarity polarity;
    int coarse_angle_factor; /* the top level scores every so many angles */
} ReticlePm2dRange;

#define RETICLE_PM2D_RANGE_DEFAULTS \
    ((ReticlePm2dRange){-180, 180, 1, 1, RETICLE_PM2D_POLARITY_SAME, 2})

/* What to accept. It may change from frame to frame. */
typedef struct {
    double min_score;
    double min_visible;      /* the share of the edges that lies inside the frame */
    double verify_threshold; /* the correlation of the grey steps across the model's edges */
    double scale_penalty;    /* taken off the score per unit of distance from scale 1 */
    double nms_radius;       /* pixels; 0: a quarter of the model's shorter side, per model */
    size_t max_matches;      /* 0: all */
    uint64_t timeout;        /* nanoseconds; 0: none */
    bool batch_top;
} ReticlePm2dOptions;

#define RETICLE_PM2D_OPTIONS_DEFAULTS \
    ((ReticlePm2dOptions){            \
        .min_score = 0.5, .min_visible = 0.5, .verify_threshold = 0.4, .batch_top = true})

/* Pixel centres lie at whole coordinates, with y down. */
typedef struct {
    size_t model; /* its index */
    double x, y;  /* where its origin lands */
    double angle; /* degrees, counter-clockwise on screen, in (-180, 180] */
    double scale;
    double score; /* the share of its edges that were found, less the scale penalty */
} ReticlePm2dMatch;

typedef struct {
    const ReticlePm2dMatch *matches; /* best first; they last until the matcher's next use */
    size_t n_matches;
    bool timed_out; /* there may be more */
} ReticlePm2dResult;

/* One thread at a time may use it. */
typedef struct ReticlePm2dMatcher ReticlePm2dMatcher;

/* The models outlive the matcher. They compete: an edge in the frame serves one match only. */
RETICLE_API ReticlePm2dMatcher *reticle_pm2d_matcher_new(const ReticlePm2dModel *const *models,
                                                         size_t n_models,
                                                         const ReticlePm2dRange *range,
                                                         ReticleError *error);
RETICLE_API void reticle_pm2d_matcher_free(ReticlePm2dMatcher *matcher);

/* The planes that the search reads. */
RETICLE_API ReticlePm2dPlanes reticle_pm2d_matcher_planes(const ReticlePm2dMatcher *matcher);

/* Searches a U8 or U16 frame. `pyramid` is NULL or that frame's; the matcher computes whichever
 * planes are missing from it. */
RETICLE_API bool reticle_pm2d_matcher_find(ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                                           const ReticlePm2dPyramid *pyramid,
                                           const ReticlePm2dOptions *options,
                                           ReticlePm2dResult *result, int n_threads,
                                           ReticleError *error);
