/* The stages of the search, which matcher.c runs in this order for each plan:
 *
 *   coarse.c    peaks of the top level, followed to the middle level     -> candidates
 *   fit.c       least squares on the grey levels, score and verification -> fits
 *   suppress.c  over all plans: the best fit claims its place and edges
 *   fit.c       the survivors are refined down to level 0
 */
#pragma once

#include <stdatomic.h>

#include "pm2d/buckets.h"
#include "pm2d/plan.h"
#include "pm2d/pm2d_dsp.h"

#define PM2D_SCORE_POINTS 256

/* A pose on the plan's grid. */
typedef struct {
    Pm2dCell cell;
    int x, y;          /* the anchor, in the pixels of the level that the candidate has reached */
    float angle_shift; /* in grid steps, from the neighbouring angles' scores */
    float score;
} Pm2dCandidate;

/* The anchor in the frame's pixels; the angle in radians. */
typedef struct {
    double x, y, angle, scale;
} Pm2dPose;

typedef struct {
    const Pm2dPlan *plan;
    Pm2dPose pose;
    bool reversed;
    bool angle_held, scale_held; /* at the range's end, or because the range is one value */
    float score;                 /* negative for a rejected fit */
    size_t rank;                 /* settles ties */
    int n_points;
    uint64_t found[PM2D_SCORE_POINTS / 64];
} Pm2dFit;

/* One frame's search. The scratch memory lasts from frame to frame. */
typedef struct {
    Pm2dPoseDsp dsp;
    const ReticlePm2dPyramid *pyramid;
    const ReticlePm2dOptions *options;
    int n_threads;
    uint64_t deadline;
    atomic_bool timed_out;

    ReticlePm2dScorer *scorer;
    ReticleScratch density, backgrounds, background_views, quads, candidates, beaten;
    Pm2dBuckets buckets;
} Pm2dSearch;

/* Whether the deadline has passed, which it also notes. */
bool pm2d_search_is_late(Pm2dSearch *search);

/* The candidates are at the middle level, best first, and last until the next call. */
bool pm2d_find_candidates(Pm2dSearch *search, Pm2dPlan *plan, const Pm2dCandidate **candidates,
                          size_t *n_candidates, ReticleError *error);

void pm2d_fit_candidate(const Pm2dSearch *search, const Pm2dPlan *plan,
                        const Pm2dCandidate *candidate, Pm2dFit *fit);
void pm2d_polish_fit(const Pm2dSearch *search, Pm2dFit *fit);

typedef struct {
    double x, y;
} Pm2dPoint;

/* Where the model's origin lands. */
Pm2dPoint pm2d_fit_origin(const Pm2dFit *fit);

/* The distance from the anchor to the farthest edge, in the frame's pixels. */
static inline double pm2d_fit_rim(const Pm2dFit *fit)
{
    return fit->plan->model->radius * fit->pose.scale;
}

/* The model's edge that bit `point` of `found` stands for. */
const Pm2dEdge *pm2d_fit_edge(const Pm2dFit *fit, int point);

/* Sorts the fits, best first, and keeps those that stand on their own. */
bool pm2d_suppress(Pm2dSearch *search, Pm2dFit *fits, size_t *n_fits, ReticleError *error);
