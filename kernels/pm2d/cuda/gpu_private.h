/* The inside of a matcher on a GPU. */
#pragma once

#include "pm2d/cuda/pose_cuda.h"
#include "pm2d/cuda/top_cuda.h"
#include "pm2d/gpu.h"
#include "pm2d/search/search.h"

/* A plan's counterparts on the device. */
typedef struct {
    const ReticlePm2dModel *model;
    Pm2dCudaVariants variants;
} Pm2dGpuPlan;

struct ReticleGpuPm2dMatcher {
    ReticleGpu *gpu;
    ReticlePm2dMatcher *host;

    /* gpu_plans.c */
    ReticleGpuBlock constants;
    const Pm2dPlan *device_plans;
    Pm2dGpuPlan *plans;

    ReticleGpuBlock own_planes; /* gpu_matcher.c */

    /* gpu_top.c */
    ReticleGpuBlock top;
    uint32_t peak_capacity;

    /* gpu_stages.c */
    ReticleGpuBlock scene, lists;
    Pm2dContext context;
    size_t n_descended; /* it runs ahead of the waves */
    ReticleScratch steps, counters, staged;
};

/* Hands out the parts of a block, or with a `base` of 0 only measures them. */
typedef struct {
    uintptr_t base;
    size_t size;
} Pm2dArena;

static inline void *pm2d_arena_take(Pm2dArena *arena, size_t count, size_t size)
{
    void *part = (void *)(arena->base + arena->size);
    arena->size += round_up(count * size, RETICLE_ALIGNMENT);
    return part;
}

/* For a count or an index from the device, which the host does not take on trust. */
static inline bool pm2d_gpu_is_below(size_t value, size_t end, ReticleError *error)
{
    return value < end || RETICLE_FAIL(error, DEVICE, "the GPU gave a list that makes no sense");
}

bool pm2d_gpu_find_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error);
extern const Pm2dStages pm2d_gpu_stages;
