/* The stages of the search, which search.c runs in this order:
 *
 *   top.c       each plan's peaks at the top level                        -> candidates
 *   descend.c   the best first: small windows of the middle level
 *   fit.c       least squares on the grey levels, score and verification  -> fits
 *   sweep.c     for rings, bars and the like: the turn or slide that the details ask for
 *   suppress.c  the best fit claims its place and its edges
 *   fit.c       the survivors are refined down to level 0
 *   report.c    corners, residual and clutter                             -> matches
 */
#pragma once

#include <stdatomic.h>

#include "pm2d/align.h"
#include "pm2d/buckets.h"
#include "pm2d/plan.h"

/* Work is counted in steps, of which an ordinary search takes about one per pixel. */
#define PM2D_STEPS_PER_PASSING 16
#define PM2D_STEPS_PER_WINDOW_FEATURE 1
#define PM2D_STEPS_PER_PROBE 48

/* A pose may lie this far outside the range: degrees, and relative scale. */
#define PM2D_ANGLE_SLACK 0.5
#define PM2D_SCALE_SLACK 0.005

/* A pose on a plan's grid. */
typedef struct {
    const Pm2dPlan *plan;
    Pm2dCell cell;
    int x, y;          /* the anchor, in the pixels of the level that the candidate has reached */
    float angle_shift; /* in grid steps, from the neighbouring angles' scores */
    float score;
} Pm2dCandidate;

typedef struct {
    const Pm2dPlan *plan;
    Pm2dPlacement at;
    float score; /* negative for a rejected fit */
    float visible;
    float residual;      /* in the frame's pixels */
    float typical_slope; /* of the edges that were found */
    bool polished;
    ReticlePm2dEvidence evidence;
    float claim; /* the order in which fits compete */
    size_t rank; /* settles ties */
} Pm2dFit;

/* A level's directions for the window kernel, with no edges as far round it as a window reaches. */
typedef struct {
    ReticleScratch memory;
    const uint32_t *origin; /* the level's pixel (0, 0) */
    int stride;
} Pm2dQuads;

/* One frame's search. The scratch memory lasts from frame to frame. */
typedef struct {
    Pm2dPlan *plans;
    size_t n_plans, n_targets;
    const ReticlePm2dPyramid *pyramid;
    const ReticlePm2dOptions *options;
    Pm2dScene scene;
    Pm2dMapsDsp maps;
    int n_threads;
    uint64_t deadline;
    atomic_bool timed_out;
    uint64_t budget; /* in steps */
    _Atomic uint64_t spent;
    bool over_budget;

    ReticlePm2dScorer *scorer;
    ReticleScratch window, density, backgrounds, background_views, rivals; /* top.c */
    Pm2dQuads quads[RETICLE_PM2D_LEVELS];                                  /* descend.c */
    ReticleScratch peaks, candidates, fits, counts;
    size_t n_peaks, n_fits;
    Pm2dBuckets buckets;
} Pm2dSearch;

/* Leaves the matches in `fits`, best first. */
bool pm2d_search_run(Pm2dSearch *search, ReticleError *error);
void pm2d_search_clear(Pm2dSearch *search);

const ReticlePm2dCriteria *pm2d_criteria(const Pm2dSearch *search, const Pm2dPlan *plan);

/* The score that the coarse stages look for. */
float pm2d_coarse_min_score(const Pm2dSearch *search, const Pm2dPlan *plan);

/* How far outside the frame the plan's anchor is sought, in top-level pixels. */
int pm2d_overhang(const Pm2dSearch *search, const Pm2dPlan *plan);

/* Appends the plan's local maxima over position, angle and scale to `peaks`. About `max_passing`
 * positions at most are looked at. */
bool pm2d_find_top_peaks(Pm2dSearch *search, const Pm2dPlan *plan, size_t max_passing,
                         ReticleError *error);

bool pm2d_prepare_descent(Pm2dSearch *search, ReticleError *error);
/* Moves a peak to the middle level, where its score is negative if it falls short. Like the next,
 * it returns the steps that it took. */
uint64_t pm2d_descend(const Pm2dSearch *search, Pm2dCandidate *candidate);

uint64_t pm2d_fit_candidate(const Pm2dSearch *search, const Pm2dCandidate *candidate, Pm2dFit *fit);
/* Settles the pose at the level where matches are scored, and gives the fit its score there. */
void pm2d_judge_fit(const Pm2dSearch *search, Pm2dAlignment *alignment, Pm2dFit *fit);
void pm2d_polish_fit(Pm2dAlignment *alignment, Pm2dFit *fit);

static inline bool pm2d_needs_sweep(const ReticlePm2dModel *model)
{
    return model->turns.n_motions > 0 || model->slides.n_motions > 0 || model->info.symmetry != 1;
}

void pm2d_sweep_fit(const Pm2dSearch *search, Pm2dFit *fit);

/* Keeps the fits that stand on their own. Unless `across_models`, a fit only yields to others of
 * its target. */
bool pm2d_suppress(Pm2dSearch *search, bool across_models, ReticleError *error);

ReticlePm2dMatch pm2d_report(const Pm2dSearch *search, const Pm2dFit *fit);

static inline Pm2dPoint pm2d_fit_origin(const Pm2dFit *fit)
{
    return pm2d_place(fit->at.pose, fit->at.model->origin);
}
