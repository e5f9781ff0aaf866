/* The state of a matcher on a GPU, which the host files of this folder share. */
#pragma once

#include "pm2d/cuda/pose_cuda.h"
#include "pm2d/cuda/top_cuda.h"
#include "pm2d/gpu.h"
#include "pm2d/search/search.h"

/* The device's copies of a plan's model and top variants. */
typedef struct {
    const ReticlePm2dModel *model;
    Pm2dCudaVariants variants;
} Pm2dGpuPlan;

struct ReticleGpuPm2dMatcher {
    ReticleGpu *gpu;
    ReticlePm2dMatcher *host;

    /* gpu_matcher.c copies the plans into `constants` once. `device_plans` points into that block,
     * and `plans` is a host array of device pointers. */
    ReticleGpuBlock constants;
    const Pm2dPlan *device_plans;
    Pm2dGpuPlan *plans;

    ReticleGpuBlock own_planes; /* the planes that the caller's pyramid lacks */

    /* gpu_top.c uses these. */
    ReticleGpuBlock top;
    uint32_t peak_capacity;

    /* gpu_stages.c uses these. `context` holds device pointers. */
    ReticleGpuBlock scene, lists;
    Pm2dContext context;
    size_t n_descended;   /* the peaks descended from so far, which runs ahead of the waves */
    ReticleScratch steps; /* the work of each of those peaks */
    ReticleScratch counters, staged; /* host copies of a job's counters and lists */
};

/* A bump allocator over one block of device memory. With a `base` of 0 it only measures, so a
 * layout is run twice: to size the block, and then to place its parts. */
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

/* Checks a count or an index that came from the device, before the host uses it. */
static inline bool pm2d_gpu_is_below(size_t value, size_t end, ReticleError *error)
{
    if (value < end)
        return true;
    return RETICLE_FAIL(error, DEVICE, "the GPU gave a list that makes no sense");
}

/* The GPU's Pm2dStages.find_peaks, and its whole back end. */
bool pm2d_gpu_find_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error);
extern const Pm2dStages pm2d_gpu_stages;
