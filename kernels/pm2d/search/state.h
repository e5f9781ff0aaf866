/* The state of one frame's search, which the stages share. search.h lists the stages. */
#pragma once

#include <stdatomic.h>

#include "core/clock.h"
#include "core/parallel.h"
#include "geometry/spatial_hash.h"
#include "pm2d/score/peaks.h"
#include "pm2d/search/pose.h"
#include "pm2d/trace.h"

typedef struct Pm2dSearch Pm2dSearch;

/* The top level's job for one plan. Rectangles are in the pixels of that level. */
typedef struct {
    const Pm2dPlan *plan;
    const ReticleImage *spread;
    ReticleRect area;   /* where the anchor may lie */
    ReticleRect window; /* the positions that are scored; those outside the frame have no bits */
    ReticlePm2dPeakQuery query;
    Pm2dScreen screen;
    ReticlePm2dBox tile; /* the CPU scores at most about this many positions at a time */
} Pm2dTopJob;

/* A back end: the stages that read pixels. Each adds its work to `search->spent`. */
typedef struct {
    /* Appends the local maxima over position, angle and scale to `search->peaks`, ordered by
     * variant, y and x. The CPU takes a large level in tiles, and orders each tile's so. */
    bool (*find_peaks)(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error);
    /* Runs pm2d_descend() on a wave of `search->candidates`. The waves of a frame are consecutive,
     * and the first starts at 0. The candidates of later waves may be overwritten early. */
    bool (*descend)(Pm2dSearch *search, size_t first, size_t n, ReticleError *error);
    /* Runs pm2d_fit_candidate() on some of `search->candidates`, and writes one fit for each. */
    bool (*fit)(Pm2dSearch *search, const Pm2dCandidate *candidates, size_t n, Pm2dFit *fits,
                ReticleError *error);
    /* Runs pm2d_disambiguate() on some of `search->fits`. A back end that sees the deadline pass
     * may withdraw `may_scan` from the fits after the first LATE_FITS. */
    bool (*disambiguate)(Pm2dSearch *search, size_t first, size_t n, bool may_scan,
                         ReticleError *error);
    /* Runs pm2d_finish() on one or more of `search->fits`, and writes a report for each. */
    bool (*finish)(Pm2dSearch *search, size_t first, size_t n, Pm2dReport *reports,
                   ReticleError *error);
    /* Optional. Tries to run all the stages up to suppression at once. If it sets `is_done`,
     * `search->fits` holds what they would have left. Otherwise they run one at a time. */
    bool (*find_fits)(Pm2dSearch *search, bool *is_done, ReticleError *error);
} Pm2dStages;

extern const Pm2dStages pm2d_cpu_stages;

struct Pm2dSearch {
    /* These are fixed for the matcher's life. */
    Pm2dPlan *plans;
    size_t n_plans, n_targets;

    /* These describe the current frame and request. */
    const Pm2dStages *stages;
    void *device; /* the ReticleGpuPm2dMatcher, for the GPU's stages */
    const ReticlePm2dPyramid *pyramid;
    const ReticlePm2dOptions *options;
    Pm2dContext context;
    int n_threads;

    /* These enforce the timeout and the work limit. Work is counted in steps: see pm2d/tuning.h. */
    uint64_t deadline; /* as reticle_clock_now() counts; 0: none */
    atomic_bool timed_out;
    double work_unit; /* steps per unit of work-limit */
    uint64_t budget;  /* the work limit in steps */
    bool over_budget;

    struct {
        ReticlePm2dTrace callback; /* NULL while tracing is off */
        void *context;
        uint64_t time, spent; /* when the current stage began */
    } trace;

    /* Scratch memory lasts from frame to frame, so that a steady stream allocates nothing. */
    struct Pm2dTopWorkspace *workspaces[RETICLE_MAX_THREADS]; /* top.c, by thread slot */
    ReticleScratch tiles;                                     /* top.c */
    Pm2dInterleaved interleaved[RETICLE_PM2D_LEVELS];         /* cpu_stages.c */
    ReticleScratch peaks, candidates, fits, reports, counts;
    size_t n_peaks, n_fits;
    /* cpu_stages.c may descend from the peaks of later waves early, and keeps their work. */
    ReticleScratch descent_order, descent_steps;
    size_t n_descended;
    SpatialHash hash;

    /* The work so far. All threads write it, so it lies away from what they read. */
    _Atomic uint64_t spent;
};

/* Returns how far outside the frame the plan's anchor is sought, in pixels of the top level. */
static inline int pm2d_overhang(const Pm2dSearch *search, const Pm2dPlan *plan)
{
    return pm2d_plan_overhang(plan, fmax(pm2d_criteria(&search->context, plan)->min_visible,
                                         pm2d_coarse_min_score(&search->context, plan)));
}

/* Returns whether the deadline has passed, and if so marks the result as timed out. */
static inline bool pm2d_is_late(Pm2dSearch *search)
{
    if (!search->timed_out && reticle_clock_passed(search->deadline))
        search->timed_out = true;
    return search->timed_out;
}

/* Returns the frame's size in whole megapixels, and at least 1. */
static inline size_t pm2d_megapixels(const Pm2dSearch *search)
{
    const ReticlePm2dPyramidInfo *frame = &search->pyramid->info;
    return (size_t)max_int((int)((int64_t)frame->width * frame->height >> 20), 1);
}

/* Returns about how many positions of one plan may pass the top level's thresholds in a round. */
static inline size_t pm2d_max_passing(const Pm2dSearch *search)
{
    return search->budget / WORK_TOP_DIVISOR / WORK_PER_PASSING_POSITION /
           (search->n_plans ? search->n_plans : 1);
}

/* Returns the work that pose disambiguation may do on top of the other stages', in steps. */
static inline uint64_t pm2d_disambiguation_allowance(const Pm2dSearch *search)
{
    return (uint64_t)(WORK_DISAMBIGUATION_FRACTION * (double)search->budget);
}

/* Returns whether the plan's model is symmetric, or so nearly that the coarse levels confuse its
 * poses. */
static inline bool pm2d_has_ambiguous_poses(const Pm2dPlan *plan)
{
    const ReticlePm2dModel *model = plan->model;
    return model->rotations.n_motions > 0 || model->translations.n_motions > 0 ||
           model->marks.n_motions > 0 || model->info.symmetry != 1 || plan->rivals.n > 0;
}

static inline bool pm2d_has_ambiguous_model(const Pm2dSearch *search)
{
    for (size_t i = 0; i < search->n_plans; i++)
        if (pm2d_has_ambiguous_poses(&search->plans[i]))
            return true;
    return false;
}
