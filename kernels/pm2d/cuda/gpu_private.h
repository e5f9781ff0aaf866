/* The state of a matcher on a GPU, which the host files of this folder share. */
#pragma once

#include "core/convert/narrow_range.h"
#include "pm2d/cuda/top_cuda.h"
#include "pm2d/gpu_queued.h"
#include "pm2d/search/search.h"

/* The device's copies of a plan's model and top variants. */
typedef struct {
    const ReticlePm2dModel *model;
    Pm2dCudaVariants variants;
} Pm2dGpuPlan;

/* The device memory that building a pyramid needs, apart from its block. */
typedef struct {
    Pm2dCudaPyramid view;
    NarrowRange tiles[NARROW_MAX_TILES];
} Pm2dGpuPyramidMemory;

/* What the kernels know of the request. Its pointers are the device's. */
typedef struct {
    Pm2dContext context;
    Pm2dDemands demands[];
} Pm2dGpuScene;

struct ReticleGpuPm2dMatcher {
    ReticleGpu *gpu;
    ReticlePm2dMatcher *host;

    /* gpu_matcher.c copies the plans into `constants` once. `device_plans` points into that block,
     * and `plans` is a host array of device pointers. */
    ReticleGpuBlock constants;
    const Pm2dPlan *device_plans;
    Pm2dGpuPlan *plans;
    size_t n_variants; /* of all plans' top levels */

    /* The current frame, which may be NULL, and the measurements of a queued pyramid, or NULL. */
    const ReticleImage *frame;
    const Pm2dCudaMeasured *measured;
    ReticleGpuBlock own_planes; /* the planes that the caller's pyramid lacks */

    /* Each search uploads its scene and its pyramid's view, and downloads a Pm2dCudaSummary. The
     * pointers are into `request`. */
    ReticleGpuBlock request, summary, pinned_request, pinned_summary;
    Pm2dGpuScene *device_scene;
    Pm2dGpuPyramidMemory *device_pyramid;

    /* gpu_top.c uses these. */
    ReticleGpuBlock top, table;
    uint32_t peak_capacity, n_stamps_left;

    /* gpu_graph.c uses these. `results` is pinned. */
    ReticleGpuBlock graph_lists, results;
    bool has_reports;    /* `results` has a report for each of the current frame's fits */
    int pause, n_paused; /* the frames for which the graph is left out, and those so far */

    /* gpu_stages.c uses these. */
    ReticleGpuBlock lists;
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

/* Replaces a fit's pointers, when it moves between the host and the device. */
static inline void pm2d_point_to(Pm2dFit *fit, const Pm2dPlan *plan, const ReticlePm2dModel *model)
{
    fit->plan = plan;
    fit->at.model = model;
}

/* gpu_pyramid.c */

/* Fills the kernels' view of a pyramid. `frame` may be NULL. */
void pm2d_gpu_describe_pyramid(Pm2dCudaPyramid *view, const ReticlePm2dPyramid *pyramid,
                               const ReticleImage *frame, Pm2dCudaMeasured *measured);

/* Queues the kernels for the planes in `info.stored`. `memory` is on the device, with the view. */
void pm2d_gpu_queue_planes(ReticleGpu *gpu, const ReticlePm2dPyramid *pyramid,
                           const ReticleImage *frame, Pm2dGpuPyramidMemory *memory,
                           bool has_contrasts);

/* Returns the measurements in a queued pyramid's block, or NULL for any other pyramid. */
const Pm2dCudaMeasured *pm2d_gpu_measured_in(const ReticlePm2dPyramidInfo *info, const void *block);

/* gpu_top.c */

/* The GPU's Pm2dStages.find_peaks. */
bool pm2d_gpu_find_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error);

/* Queues the first round of every plan's top level. */
void pm2d_gpu_queue_peaks(const Pm2dSearch *search, Pm2dCudaPeakList list);

/* gpu_graph.c */

/* Queues all the stages, or returns false if they must run one at a time. */
bool pm2d_gpu_queue_search(Pm2dSearch *search);

/* After the wait for those: takes their fits and sets `has_reports`, unless the search has to be
 * repeated. */
bool pm2d_gpu_take_fits(Pm2dSearch *search, const Pm2dCudaSummary *summary, ReticleError *error);

/* Copies the report of one of those fits, and returns its work in steps. */
uint64_t pm2d_gpu_take_report(const ReticleGpuPm2dMatcher *matcher, const Pm2dFit *fit,
                              Pm2dReport *report);

/* gpu_stages.c */

extern const Pm2dStages pm2d_gpu_stages;
