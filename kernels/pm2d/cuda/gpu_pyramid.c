/* Builds a pyramid on a GPU, by launching the kernels of maps.cu. */
#include <string.h>

#include "core/convert/narrow_range.h"
#include "pm2d/cuda/gpu_private.h"
#include "pm2d/pyramid/pyramid_private.h"

bool reticle_gpu_pm2d_pyramid_init(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                                   ReticlePm2dSpreadSettings settings, bool copy_frame,
                                   ReticleError *error)
{
    if (!pm2d_pyramid_start(pyramid, frame, settings, error))
        return false;
    if (frame->format == RETICLE_FORMAT_U8 && !copy_frame)
        pyramid->planes[RETICLE_PM2D_GREY][0] = *frame;
    return true;
}

/* Copies the members alone. A graph is replayed only if its arguments' padding is the same too. */
static void copy_view(ReticleImage *to, const ReticleImage *from)
{
    memcpy(to, from, offsetof(ReticleImage, format) + sizeof from->format);
}

void pm2d_gpu_describe_pyramid(Pm2dCudaPyramid *view, const ReticlePm2dPyramid *pyramid,
                               const ReticleImage *frame, Pm2dCudaMeasured *measured)
{
    memset(view, 0, sizeof *view);
    if (frame)
        copy_view(&view->frame, frame);
    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++)
        for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
            copy_view(&view->planes[kind][level], &pyramid->planes[kind][level]);
    view->measured = measured;
    view->given.gain = pyramid->info.gain;
    memcpy(view->given.min_contrast, pyramid->info.min_contrast, sizeof view->given.min_contrast);
}

static size_t blocks_for(const ReticleImage *plane)
{
    return gpu_blocks_for((size_t)plane->width * (size_t)plane->height);
}

static void build_level(ReticleGpu *gpu, const ReticlePm2dPyramid *pyramid, Pm2dMapJob job)
{
    const int level = job.level;
    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++) {
        if (!reticle_pm2d_planes_have(pyramid->info.stored, kind, level) ||
            (kind == RETICLE_PM2D_GREY && level == 0))
            continue;
        const size_t n_blocks = blocks_for(&pyramid->planes[kind][level]);
        job.out = &job.pyramid->planes[kind][level];
        if (kind == RETICLE_PM2D_GREY) {
            job.in = &job.pyramid->planes[RETICLE_PM2D_GREY][level - 1];
            GPU_LAUNCH(gpu, maps, pm2d_halve, n_blocks, &job);
        } else if (kind == RETICLE_PM2D_DIRECTION) {
            job.in = &job.pyramid->planes[RETICLE_PM2D_GREY][level];
            GPU_LAUNCH(gpu, maps, pm2d_directions, n_blocks, &job);
        } else {
            job.in = &job.pyramid->planes[RETICLE_PM2D_DIRECTION][level];
            GPU_LAUNCH(gpu, maps, pm2d_spread, n_blocks, &job);
        }
    }
}

void pm2d_gpu_queue_planes(ReticleGpu *gpu, const ReticlePm2dPyramid *pyramid,
                           const ReticleImage *frame, Pm2dGpuPyramidMemory *memory,
                           bool has_contrasts)
{
    Pm2dMapJob job = {.pyramid = &memory->view,
                      .in = &memory->view.frame,
                      .out = &memory->view.planes[RETICLE_PM2D_GREY][0],
                      .tiles = memory->tiles,
                      .radius = (int16_t)pyramid->info.spread_radius};
    if (reticle_pm2d_planes_have(pyramid->info.stored, RETICLE_PM2D_GREY, 0)) {
        if (frame->format == RETICLE_FORMAT_U16) {
            job.n_tiles = narrow_count_tiles(frame->width) * narrow_count_tiles(frame->height);
            GPU_LAUNCH(gpu, maps, pm2d_tiles, divide_up((size_t)job.n_tiles, GPU_WARPS), &job);
            GPU_LAUNCH(gpu, maps, pm2d_curve, 1, &job);
        }
        GPU_LAUNCH(gpu, maps, pm2d_level_zero, blocks_for(frame), &job);
    }
    job.in = job.out;
    if (!has_contrasts)
        GPU_LAUNCH(gpu, maps, pm2d_contrasts, 1, &job);
    for (job.level = 0; job.level < RETICLE_PM2D_LEVELS; job.level++)
        build_level(gpu, pyramid, job);
}

/* Queues the planes that have been placed. Returns where the measurements will be, which is
 * `measured` unless that is NULL. Returns NULL on failure. */
static const Pm2dCudaMeasured *queue_build(ReticleGpu *gpu, const ReticlePm2dPyramid *pyramid,
                                           const ReticleImage *frame, Pm2dCudaMeasured *measured)
{
    struct {
        Pm2dGpuPyramidMemory memory;
        Pm2dCudaMeasured measured;
    } *scratch = gpu_scratch(gpu, sizeof *scratch);
    if (!scratch)
        return NULL;
    Pm2dPlaceJob job = {.to = &scratch->memory.view};
    pm2d_gpu_describe_pyramid(&job.pyramid, pyramid, frame,
                              measured ? measured : &scratch->measured);
    gpu_record(gpu);
    GPU_LAUNCH(gpu, maps, pm2d_place, 1, &job);
    pm2d_gpu_queue_planes(gpu, pyramid, frame, &scratch->memory,
                          pm2d_has_contrasts(&pyramid->info));
    gpu_replay(gpu);
    return job.pyramid.measured;
}

static void add_measured(ReticlePm2dPyramidInfo *info, const Pm2dCudaMeasured *measured)
{
    info->gain = measured->gain;
    memcpy(info->min_contrast, measured->min_contrast, sizeof measured->min_contrast);
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++) {
        info->bit_active[RETICLE_PM2D_UNSIGNED][level] |= (uint16_t)measured->bit_active[0][level];
        info->bit_active[RETICLE_PM2D_SIGNED][level] |= (uint16_t)measured->bit_active[1][level];
    }
}

bool reticle_gpu_pm2d_pyramid_build(ReticleGpu *gpu, ReticlePm2dPyramid *pyramid,
                                    const ReticleImage *frame, ReticlePm2dPlanes wanted,
                                    void *block, ReticleError *error)
{
    if (!pm2d_search_check_input(frame, pyramid, error))
        return false;
    if (pm2d_pyramid_place(pyramid, wanted, block) == 0 && pm2d_has_contrasts(&pyramid->info))
        return true;
    Pm2dCudaMeasured measured;
    if (!reticle_gpu_download(gpu, &measured, queue_build(gpu, pyramid, frame, NULL),
                              sizeof measured, error))
        return false;
    add_measured(&pyramid->info, &measured);
    return true;
}

/* A queued pyramid's measurements follow its planes. */

size_t reticle_gpu_pm2d_queued_size(const ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes wanted)
{
    return reticle_pm2d_pyramid_size(pyramid, wanted) + sizeof(Pm2dCudaMeasured);
}

const Pm2dCudaMeasured *pm2d_gpu_measured_in(const ReticlePm2dPyramidInfo *info, const void *block)
{
    if (!block || pm2d_has_contrasts(info))
        return NULL;
    return (const void *)((const uint8_t *)block + pm2d_pyramid_stored_size(info));
}

bool reticle_gpu_pm2d_pyramid_queue(ReticleGpu *gpu, ReticlePm2dPyramid *pyramid,
                                    const ReticleImage *frame, ReticlePm2dPlanes wanted,
                                    void *block, ReticleError *error)
{
    if (!pm2d_search_check_input(frame, pyramid, error))
        return false;
    const size_t size = pm2d_pyramid_place(pyramid, wanted, block);
    queue_build(gpu, pyramid, frame, (void *)((uint8_t *)block + size));
    return reticle_gpu_is_sound(gpu, error);
}

void reticle_gpu_pm2d_open_on_host(ReticlePm2dPyramid *pyramid, const ReticlePm2dPyramidInfo *info,
                                   const ReticleImage *frame, const void *block)
{
    reticle_pm2d_pyramid_open(pyramid, info, frame, block);
    const Pm2dCudaMeasured *measured = pm2d_gpu_measured_in(info, block);
    if (measured)
        add_measured(&pyramid->info, measured);
}
