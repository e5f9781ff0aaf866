/* Finds models in a frame, at any angle and scale within a range.
 *
 * Short of a timeout, the results do not depend on the instruction set or the number of threads. */
#pragma once

#include "model.h"
#include "pyramid.h"

#define RETICLE_PM2D_MIN_SCALE 0.125
#define RETICLE_PM2D_MAX_SCALE 8.0
#define RETICLE_PM2D_MAX_COARSE_FACTOR 8
#define RETICLE_PM2D_MIN_ANGLE_STEP 0.01
#define RETICLE_PM2D_MAX_ANGLE_STEP 45.0
#define RETICLE_PM2D_MIN_SCALE_STEP 0.0002
#define RETICLE_PM2D_MAX_SCALE_STEP 1.0

typedef enum {
    RETICLE_PM2D_POLARITY_SAME,
    RETICLE_PM2D_POLARITY_EITHER, /* the whole part may be reversed */
    RETICLE_PM2D_POLARITY_ANY,    /* each edge may be */
} ReticlePm2dPolarity;

typedef struct {
    double angle_min, angle_max; /* degrees; 360 apart or more is the full turn */
    double scale_min, scale_max;
    ReticlePm2dPolarity polarity;
    int coarse_angle_factor; /* the top level scores every so many angles */
    double angle_step;       /* degrees; 0: from the model's size */
    double scale_step;       /* as a share of the scale; 0: likewise */
} ReticlePm2dRange;

#define RETICLE_PM2D_RANGE_DEFAULTS \
    RETICLE_VALUE(ReticlePm2dRange, -180, 180, 1, 1, RETICLE_PM2D_POLARITY_SAME, 2, 0, 0)

/* What to look for. It decides the variants, so it is fixed for a matcher's life. */
typedef struct {
    const ReticlePm2dModel *model; /* it outlives the matcher */
    ReticlePm2dRange range;
} ReticlePm2dTarget;

/* What to accept as a match of one target. */
typedef struct {
    double min_score;
    double min_visible;      /* the share of the edges that lies inside the frame */
    double verify_threshold; /* the correlation of the grey steps across the model's edges */
    double scale_penalty;    /* taken off the score per unit of distance from scale 1 */
    double nms_radius;       /* pixels; 0: a quarter of the model's shorter side, at like angles */
    double max_overlap;      /* the share of its found edges that better matches may explain too */
    size_t max_matches;      /* 0: all */
    ReticleRect region;      /* where the origin lies; an empty one is anywhere */
} ReticlePm2dCriteria;

#define RETICLE_PM2D_CRITERIA_DEFAULTS \
    RETICLE_VALUE(ReticlePm2dCriteria, 0.5, 0.5, 0.4, 0, 0, 0.5, 0, {0, 0, 0, 0})

/* They may change from frame to frame. */
typedef struct {
    const ReticlePm2dCriteria *criteria; /* one per target, or NULL for the defaults */
    size_t max_matches;                  /* of all targets together; 0: all */
    uint64_t timeout;                    /* nanoseconds; 0: none */
    /* The most work that the frame's content may cause, the likeliest places first; 0: any. The
     * unit is an ordinary search of a cluttered frame of that size, or of a megapixel if that is
     * more. */
    double work_limit;
    bool batch_top;
} ReticlePm2dOptions;

#define RETICLE_PM2D_OPTIONS_DEFAULTS RETICLE_VALUE(ReticlePm2dOptions, NULL, 0, 0, 50, true)

#define RETICLE_PM2D_SCORE_POINTS 256

/* Which of a model's edges a match found: points spread evenly over the outline of `level`. */
typedef struct {
    int level, n_points;
    uint64_t found[RETICLE_PM2D_SCORE_POINTS / 64];
} ReticlePm2dEvidence;

/* Whether the point nearest to a stroke of that outline was found. */
static inline bool reticle_pm2d_stroke_found(const ReticlePm2dEvidence *evidence, size_t stroke,
                                             size_t n_strokes)
{
    const size_t point = stroke * (size_t)evidence->n_points / n_strokes;
    return evidence->found[point / 64] >> point % 64 & 1;
}

/* Pixel centres lie at whole coordinates, with y down. */
typedef struct {
    size_t model; /* its target's index */
    double x, y;  /* where its origin lands */
    double angle; /* degrees, counter-clockwise on screen, in (-180, 180] */
    double scale;
    double score;    /* the share of its edges that were found, less the scale penalty */
    double visible;  /* the share of them that lies inside the frame */
    double residual; /* from the found edges to the model's: the root mean square, in pixels */
    double clutter;  /* the share of the frame's edges under the picture that the model lacks */
    double corners[4][2]; /* of the picture: top left, top right, bottom right, bottom left */
    ReticlePm2dEvidence evidence;
} ReticlePm2dMatch;

/* The upright box of pixels that holds the corners. */
RETICLE_API ReticleRect reticle_pm2d_match_bounds(const ReticlePm2dMatch *match);

typedef struct {
    const ReticlePm2dMatch *matches; /* best first; they last until the matcher's next use */
    size_t n_matches;
    bool timed_out, over_budget; /* either way, there may be more */
    double work;                 /* in the unit of `work_limit` */
    double min_contrast;         /* of the frame's edges at full size, in its own grey levels */
} ReticlePm2dResult;

/* One thread at a time may use it. */
typedef struct ReticlePm2dMatcher ReticlePm2dMatcher;

/* Fails for a range that is reversed or past a limit. */
RETICLE_API bool reticle_pm2d_range_check(const ReticlePm2dRange *range, ReticleError *error);

/* The targets compete: an edge in the frame serves one match only. */
RETICLE_API ReticlePm2dMatcher *reticle_pm2d_matcher_new(const ReticlePm2dTarget *targets,
                                                         size_t n_targets, ReticleError *error);
RETICLE_API void reticle_pm2d_matcher_free(ReticlePm2dMatcher *matcher);

/* The planes that the search reads. */
RETICLE_API ReticlePm2dPlanes reticle_pm2d_matcher_planes(const ReticlePm2dMatcher *matcher);

/* A target's range with the finest steps in use. A step is 0 if there is a single value. Any thread
 * may ask. */
RETICLE_API ReticlePm2dRange reticle_pm2d_matcher_range(const ReticlePm2dMatcher *matcher,
                                                        size_t target);

/* Searches a U8 or U16 frame. `pyramid` is NULL or that frame's; the matcher computes whichever
 * planes are missing from it. */
RETICLE_API bool reticle_pm2d_matcher_find(ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                                           const ReticlePm2dPyramid *pyramid,
                                           const ReticlePm2dOptions *options,
                                           ReticlePm2dResult *result, int n_threads,
                                           ReticleError *error);
