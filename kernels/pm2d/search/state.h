/* The state of one frame's search, which the stages share. search.h lists the stages. */
#pragma once

#include <stdatomic.h>

#include "core/clock.h"
#include "geometry/spatial_hash.h"
#include "pm2d/search/pose.h"

typedef struct Pm2dSearch Pm2dSearch;

/* The top level's job for one plan, in its pixels. */
typedef struct {
    const Pm2dPlan *plan;
    const ReticleImage *spread;
    ReticleRect area;   /* where the anchor may lie */
    ReticleRect window; /* what is scored; off the frame it has no bits */
    ReticlePm2dPeakQuery query;
} Pm2dTopJob;

/* The stages that a back end runs. Each adds its steps to `spent`. */
typedef struct {
    /* Appends the local maxima over position, angle and scale to `peaks`, by variant, y and x. */
    bool (*find_peaks)(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error);
    /* A wave of `candidates`, in any order. Waves follow each other from 0 on. */
    bool (*descend)(Pm2dSearch *search, size_t first, size_t n, ReticleError *error);
    /* A fit for each candidate. */
    bool (*fit)(Pm2dSearch *search, const Pm2dCandidate *candidates, size_t n, Pm2dFit *fits,
                ReticleError *error);
    /* These two take all of `fits`. */
    bool (*sweep)(Pm2dSearch *search, ReticleError *error);
    bool (*finish)(Pm2dSearch *search, ReticlePm2dMatch *matches, ReticleError *error);
} Pm2dStages;

extern const Pm2dStages pm2d_cpu_stages;

/* One frame's search. The scratch memory lasts from frame to frame. */
struct Pm2dSearch {
    Pm2dPlan *plans;
    size_t n_plans, n_targets;
    const Pm2dStages *stages;
    void *device; /* for the GPU's stages */
    const ReticlePm2dPyramid *pyramid;
    const ReticlePm2dOptions *options;
    Pm2dContext context;
    int n_threads;
    uint64_t deadline;
    atomic_bool timed_out;
    uint64_t budget; /* in steps */
    _Atomic uint64_t spent;
    bool over_budget;

    ReticlePm2dScorer *scorer;
    ReticleScratch window, density, backgrounds, background_views, rivals; /* top.c */
    Pm2dQuads quads[RETICLE_PM2D_LEVELS];                                  /* quads.c */
    ReticleScratch peaks, candidates, fits, counts;
    size_t n_peaks, n_fits;
    SpatialHash buckets;
};

/* How far outside the frame the plan's anchor is sought, in top-level pixels. */
static inline int pm2d_overhang(const Pm2dSearch *search, const Pm2dPlan *plan)
{
    return pm2d_plan_overhang(plan, fmax(pm2d_criteria(&search->context, plan)->min_visible,
                                         pm2d_coarse_min_score(&search->context, plan)));
}

/* Whether the deadline has passed, which it also notes. */
static inline bool pm2d_is_late(Pm2dSearch *search)
{
    if (!search->timed_out && reticle_clock_passed(search->deadline))
        search->timed_out = true;
    return search->timed_out;
}

static inline size_t pm2d_megapixels(const Pm2dSearch *search)
{
    const ReticlePm2dPyramidInfo *frame = &search->pyramid->info;
    return (size_t)max_int((int)((int64_t)frame->width * frame->height >> 20), 1);
}

#define PM2D_SORT_KEYS 1024

/* A counting sort. */
ALWAYS_INLINE void pm2d_sort_by(size_t (*key_of)(const Pm2dCandidate *), const Pm2dCandidate *peaks,
                                size_t n, Pm2dCandidate *sorted)
{
    size_t starts[PM2D_SORT_KEYS + 1] = {0};
    for (size_t i = 0; i < n; i++)
        starts[key_of(&peaks[i]) + 1]++;
    for (size_t key = 0; key < PM2D_SORT_KEYS; key++)
        starts[key + 1] += starts[key];
    for (size_t i = 0; i < n; i++)
        sorted[starts[key_of(&peaks[i])]++] = peaks[i];
}

static inline bool pm2d_needs_sweep(const ReticlePm2dModel *model)
{
    return model->turns.n_motions > 0 || model->slides.n_motions > 0 || model->info.symmetry != 1;
}
