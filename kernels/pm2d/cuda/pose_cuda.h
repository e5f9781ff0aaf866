/* The arguments of the kernels in pose.cu. Any pointer to a plan or a model in them points to the
 * copy on the device. */
#pragma once

#include "pm2d/search/pose.h"

/* A candidate in compact form, since thousands are uploaded for each frame. */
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

/* Only the items that pass the descent or the fit are downloaded, each with its index in the
 * input. */
typedef struct {
    uint32_t index;
    Pm2dCudaSeed seed;
    float angle_shift, score;
} Pm2dCudaDescended;

typedef struct {
    size_t index;
    Pm2dFit fit;
} Pm2dCudaFitted;

typedef struct {
    Pm2dContext context;
    const Pm2dPlan *plans;
    uint32_t n;
    bool may_scan; /* for pm2d_disambiguate() */
    void *in, *out;
    uint32_t *counters; /* the number that passed, then each input's work in steps */
} Pm2dPoseJob;
