/* Finds models in a frame, at any angle and scale within a range.
 *
 * Unless a timeout cuts a search short, its results do not depend on the instruction set or on the
 * number of threads. */
#pragma once

#include "../calib/topview.h"
#include "model.h"
#include "pyramid.h"

/* The limits of a ReticlePm2dRange. */
#define RETICLE_PM2D_MIN_SCALE 0.125
#define RETICLE_PM2D_MAX_SCALE 8.0
#define RETICLE_PM2D_MAX_COARSE_FACTOR 8
#define RETICLE_PM2D_MIN_ANGLE_STEP 0.01
#define RETICLE_PM2D_MAX_ANGLE_STEP 45.0
#define RETICLE_PM2D_MIN_SCALE_STEP 0.0002
#define RETICLE_PM2D_MAX_SCALE_STEP 1.0

/* Whether bright and dark may change places between the model and the frame. */
typedef enum {
    RETICLE_PM2D_POLARITY_SAME,
    RETICLE_PM2D_POLARITY_EITHER, /* the contrast of the whole part may be reversed */
    RETICLE_PM2D_POLARITY_ANY,    /* the contrast of each edge may be reversed on its own */
} ReticlePm2dPolarity;

/* How a part may differ from its rotated and scaled model. */
typedef enum {
    RETICLE_PM2D_FIT_AUTO,        /* by edge growth, stretch and tilt, if its edges call for them */
    RETICLE_PM2D_FIT_RIGID,       /* not at all */
    RETICLE_PM2D_FIT_AFFINE,      /* always by an affine transform, and by growth if called for */
    RETICLE_PM2D_FIT_PERSPECTIVE, /* always by a homography, and by growth if called for */
} ReticlePm2dFit;

/* The poses in which a model is sought. */
typedef struct {
    double angle_min, angle_max; /* in degrees; 360 or more apart means every angle */
    double scale_min, scale_max; /* 1 is the size of the model's picture */
    ReticlePm2dPolarity polarity;
    int coarse_angle_factor; /* the top pyramid level scores one angle in this many */
    double angle_step;       /* in degrees; 0: chosen from the model's size */
    double scale_step;       /* as a fraction of the scale; 0: chosen likewise */
} ReticlePm2dRange;

#define RETICLE_PM2D_RANGE_DEFAULTS \
    RETICLE_VALUE(ReticlePm2dRange, -180, 180, 1, 1, RETICLE_PM2D_POLARITY_SAME, 2, 0, 0)

/* A model and its range. The variants, which are the model's rotated and scaled copies, are made
 * from it, so a target is fixed for a matcher's life. */
typedef struct {
    const ReticlePm2dModel *model; /* must outlive the matcher */
    ReticlePm2dRange range;
} ReticlePm2dTarget;

/* The conditions that a match of one target must meet. */
typedef struct {
    double min_score;   /* a lower bound on ReticlePm2dMatch.score */
    double min_visible; /* a lower bound on ReticlePm2dMatch.visible */
    /* A lower bound on the correlation between the grey steps across the model's edges and those in
     * the frame. */
    double verify_threshold;
    double scale_penalty; /* subtracted from the score, times |scale - 1| */
    /* Of two matches whose origins lie within this many pixels, only the better is kept. 0 means a
     * quarter of the model's shorter side, and only for matches at similar angles. */
    double nms_radius;
    /* An upper bound on the fraction of a match's found edges that better matches explain too. */
    double max_overlap;
    size_t max_matches; /* 0: all */
    ReticleRect region; /* must hold the model's origin; an empty one means anywhere */
} ReticlePm2dCriteria;

#define RETICLE_PM2D_CRITERIA_DEFAULTS \
    RETICLE_VALUE(ReticlePm2dCriteria, 0.5, 0.5, 0.4, 0, 0, 0.5, 0, {0, 0, 0, 0})

/* The settings of one search. They may change from frame to frame. */
typedef struct {
    const ReticlePm2dCriteria *criteria; /* one per target, or NULL for the defaults */
    size_t max_matches;                  /* of all targets together; 0: all */
    /* The time limit in nanoseconds, or 0 for none. After it, only the best few candidates are
     * still examined. Matches already found are refined, so the search can take longer. */
    uint64_t timeout;
    /* A limit on the work that the frame's content may cause, or 0 for none. The likeliest places
     * are searched first. The unit is about one search of a cluttered frame of this size, or of one
     * megapixel if that is larger, for each target. Choosing among the poses of nearly symmetric
     * parts may take the same amount again, and matches already found are always refined. */
    double work_limit;
    bool batch_top; /* threads take whole variants at the top level, not bands of each */
} ReticlePm2dOptions;

#define RETICLE_PM2D_OPTIONS_DEFAULTS RETICLE_VALUE(ReticlePm2dOptions, NULL, 0, 0, 50, true)

/* The most edge points that a score is counted on. */
#define RETICLE_PM2D_SCORE_POINTS 256

/* Which of a model's edges a match found. The `n_points` points are spread evenly over the outline
 * of the model's `level`, and bit k of `found` is set if point k was found. */
typedef struct {
    int level, n_points;
    uint64_t found[RETICLE_PM2D_SCORE_POINTS / 64];
} ReticlePm2dEvidence;

/* Returns whether the point nearest to a stroke was found. The strokes are those that
 * reticle_pm2d_model_outline() gives for `evidence->level`. */
static inline bool reticle_pm2d_stroke_found(const ReticlePm2dEvidence *evidence, size_t stroke,
                                             size_t n_strokes)
{
    const size_t point = stroke * (size_t)evidence->n_points / n_strokes;
    return evidence->found[point / 64] >> point % 64 & 1;
}

/* One instance of a model in the frame. Pixel centres lie at whole coordinates, with y down. */
typedef struct {
    size_t model; /* the index of the target */
    double x, y;  /* where the model's origin lies in the frame */
    double angle; /* degrees, counter-clockwise on screen, in (-180, 180] */
    double scale;
    double score;    /* the fraction of the model's edges found, lowered for misfit */
    double visible;  /* the fraction of the model's edges inside the frame */
    double residual; /* the RMS distance from the found edges to the model's, in pixels */
    double clutter;  /* of the frame's edges under the picture, the fraction not in the model */
    /* The corners of the model's picture, as x and y: top left, top right, bottom right, bottom
     * left. */
    double corners[4][2];
    ReticlePm2dEvidence evidence;
} ReticlePm2dMatch;

/* Returns the axis-aligned box of pixels that holds the match's corners. */
RETICLE_API ReticleRect reticle_pm2d_match_bounds(const ReticlePm2dMatch *match);

typedef struct {
    const ReticlePm2dMatch *matches; /* best first; valid until the matcher's next use */
    size_t n_matches;
    /* These say that the timeout or the work limit cut the search short. There may then be more
     * parts than matches, and a nearly symmetric part may have the wrong one of its similar
     * poses. */
    bool timed_out, over_budget;
    double work;         /* the work done by all stages, in the unit of `work_limit` */
    double min_contrast; /* the weakest edge at full size, in the frame's grey levels */
} ReticlePm2dResult;

/* The variants of some targets, and a search's scratch memory. Only one thread at a time may use a
 * matcher. */
typedef struct ReticlePm2dMatcher ReticlePm2dMatcher;

/* Fails for a range whose ends are reversed, or that is past one of the limits above. */
RETICLE_API bool reticle_pm2d_range_check(const ReticlePm2dRange *range, ReticleError *error);

/* Makes a matcher. Its targets compete: of similar models that fit the same edges of a frame, only
 * the best gives a match. */
RETICLE_API ReticlePm2dMatcher *reticle_pm2d_matcher_new(const ReticlePm2dTarget *targets,
                                                         size_t n_targets, ReticleError *error);
RETICLE_API void reticle_pm2d_matcher_free(ReticlePm2dMatcher *matcher);

/* Returns the pyramid planes that a search reads, so that the caller can build them ahead. */
RETICLE_API ReticlePm2dPlanes reticle_pm2d_matcher_planes(const ReticlePm2dMatcher *matcher);

/* Returns a target's range, with the finest steps that the search uses. A step is 0 if only a
 * single value is searched. Any thread may call this function at any time. */
RETICLE_API ReticlePm2dRange reticle_pm2d_matcher_range(const ReticlePm2dMatcher *matcher,
                                                        size_t target);

/* Sets how one target is fitted, for the searches that follow. `tolerance` is how far a part's
 * edges may lie from the model's, in pixels. The defaults are RETICLE_PM2D_FIT_AUTO and 0, which
 * leaves the tolerance to the model. Fails for a tolerance above a quarter of the part's longer
 * side. */
RETICLE_API bool reticle_pm2d_matcher_set_fit(ReticlePm2dMatcher *matcher, size_t target,
                                              ReticlePm2dFit fit, double tolerance,
                                              ReticleError *error);

/* Sets upper bounds on the `clutter` and the `residual` of one target's matches, for the searches
 * that follow. The defaults, 1 and 0, leave no match out. */
RETICLE_API bool reticle_pm2d_matcher_set_limits(ReticlePm2dMatcher *matcher, size_t target,
                                                 double max_clutter, double max_residual,
                                                 ReticleError *error);

/* Has the searches that follow go through a calibration, unless `view` is NULL. The view must
 * outlive them, and they run on the CPU only.
 *
 * The models are then pictures in the top view's pixels, and the ranges, the tolerance, and each
 * match's scale, residual and growth are measured there too. The region, and each match's position,
 * corners and transform, are in the frame's pixels, and its angle is that of the model's x axis in
 * the frame. reticle_pm2d_matcher_world() gives the pose on the plane. */
RETICLE_API void reticle_pm2d_matcher_set_top_view(ReticlePm2dMatcher *matcher,
                                                   const ReticleTopView *view);

/* Searches a U8 or U16 frame. `pyramid` is NULL or the pyramid of that frame; the matcher computes
 * any planes that it lacks. An `n_threads` of 0 means all cores. */
RETICLE_API bool reticle_pm2d_matcher_find(ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                                           const ReticlePm2dPyramid *pyramid,
                                           const ReticlePm2dOptions *options,
                                           ReticlePm2dResult *result, int n_threads,
                                           ReticleError *error);

/* Tells the next reticle_pm2d_matcher_find() that a belt has carried the last search's matches by
 * (dx, dy) pixels of the frame. That search is then a partial one, which takes less time: it looks
 * near those places, and along the borders at which such a belt brings parts into view. It misses a
 * part that appears anywhere else, so leave this call out every few frames.
 *
 * The whole frame is searched all the same if the last search had no match or was cut short, or if
 * an expected part is missing and not at a border where parts leave. */
RETICLE_API bool reticle_pm2d_matcher_expect(ReticlePm2dMatcher *matcher, double dx, double dy,
                                             ReticleError *error);

/* Returns whether the result of the last reticle_pm2d_matcher_find() is a partial search's. */
RETICLE_API bool reticle_pm2d_matcher_was_partial(const ReticlePm2dMatcher *matcher);

/* The functions below tell more about the match at an index of the last search's result. For an
 * index past its end, they return NULL or NaN. */

/* Returns 9 numbers, row by row: the homography from the pixels of the model's picture to the
 * frame's. They are valid as long as the matches. */
RETICLE_API const double *reticle_pm2d_matcher_transform(const ReticlePm2dMatcher *matcher,
                                                         size_t match);

/* Returns the same for the top view of a calibrated search, where it is exact. Without a top view,
 * the two are equal. */
RETICLE_API const double *reticle_pm2d_matcher_top_view_transform(const ReticlePm2dMatcher *matcher,
                                                                  size_t match);

/* Returns the pose of a calibrated search's match on the plane. */
RETICLE_API ReticlePm2dPlace reticle_pm2d_matcher_world(const ReticlePm2dMatcher *matcher,
                                                        size_t match);

/* Returns how far the part's edges lie outside the model's, in pixels. */
RETICLE_API double reticle_pm2d_matcher_growth(const ReticlePm2dMatcher *matcher, size_t match);

/* Returns the match's score less that of the best other pose of the same part, such as half a turn
 * round or one pin along. Near 0, the pose is in doubt. */
RETICLE_API double reticle_pm2d_matcher_margin(const ReticlePm2dMatcher *matcher, size_t match);
