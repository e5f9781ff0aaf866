/* The arguments of the kernels in pose.cu. Any pointer to a plan or a model in them points to the
 * copy on the device. */
#pragma once

#include "core/cuda/launch.h"
#include "pm2d/cuda/maps_cuda.h"
#include "pm2d/search/pose.h"

/* A candidate in compact form, since a frame has thousands. */
typedef struct {
    int32_t x, y;
    uint32_t plan;
    uint32_t cell; /* (scale * n_angles + angle) * 2 + reversed */
} Pm2dCudaSeed;

RETICLE_INLINE Pm2dCudaSeed pm2d_seed_of(const Pm2dCandidate *candidate, const Pm2dPlan *plans)
{
    const Pm2dCell cell = candidate->cell;
    return (Pm2dCudaSeed){
        candidate->x, candidate->y, (uint32_t)(candidate->plan - plans),
        (uint32_t)((cell.scale * candidate->plan->n_angles + cell.angle) * 2 + cell.reversed)};
}

RETICLE_INLINE Pm2dCandidate pm2d_candidate_of(Pm2dCudaSeed seed, const Pm2dPlan *plans)
{
    const Pm2dPlan *plan = &plans[seed.plan];
    const int index = (int)(seed.cell / 2);
    return (Pm2dCandidate){
        plan,   {index % plan->n_angles, index / plan->n_angles, seed.cell % 2 == 1},
        seed.x, seed.y,
        0,      0};
}

/* A peak that passed the descent, with its index in the input. */
typedef struct {
    uint32_t index;
    Pm2dCudaSeed seed;
    float angle_shift, score;
} Pm2dCudaDescended;

RETICLE_INLINE Pm2dCandidate pm2d_descended_candidate(const Pm2dCudaDescended *descended,
                                                      const Pm2dPlan *plans)
{
    Pm2dCandidate candidate = pm2d_candidate_of(descended->seed, plans);
    candidate.angle_shift = descended->angle_shift;
    candidate.score = descended->score;
    return candidate;
}

typedef struct {
    Pm2dFit fit; /* as it was before refinement */
    Pm2dReport report;
} Pm2dCudaFinished;

/* The descent and the fit write only the items that pass, in any order. The other stages write one
 * item for each of the input's. A fit's `rank` gets its index in the input. */
typedef struct {
    const Pm2dContext *context;
    const Pm2dPlan *plans;
    const void *in;
    void *out;
    /* The number of items. If it is NULL there are `n`, and otherwise `n` is the most. */
    const uint32_t *length;
    uint32_t *n_passed; /* starts as 0 */
    uint32_t *steps;    /* each item's work */
    uint64_t *work;     /* gets the work of all items added, unless it is NULL */
    uint32_t n;
    uint32_t may_scan; /* for pm2d_disambiguate() */
} Pm2dPoseJob;

/* What a search leaves for the host, apart from its matches. It starts as all zeros. A count may
 * exceed its list's capacity. */
typedef struct {
    uint64_t work; /* up to the fits, in steps */
    uint64_t disambiguation_work, max_scan_work;
    uint32_t lacks_peaks; /* a variant needs another round, or a plan has too many peaks */
    uint32_t n_peaks, n_candidates, n_candidate_pairs, n_distinct, n_fits;
    uint32_t n_fit_pairs[2], n_kept[2]; /* in suppression per model, and across the models */
    Pm2dCudaMeasured measured;
} Pm2dCudaSummary;

/* Returns the length of a list on the device. One that has overflowed counts as empty. */
RETICLE_INLINE uint32_t pm2d_length(const uint32_t *length, uint32_t capacity)
{
    return *length <= capacity ? *length : 0;
}
