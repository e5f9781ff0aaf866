/* Builds a pyramid on a GPU, by launching the kernels of maps.cu. */
#include <string.h>

#include "core/convert/narrow_range.h"
#include "core/cuda/launch.h"
#include "pm2d/cuda/maps_cuda.h"
#include "pm2d/gpu.h"
#include "pm2d/pyramid/pyramid_private.h"
#include "pm2d/search/search.h"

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
        job.out = pyramid->planes[kind][level];
        if (kind == RETICLE_PM2D_GREY) {
            job.in = pyramid->planes[RETICLE_PM2D_GREY][level - 1];
            GPU_LAUNCH(gpu, maps, pm2d_halve, blocks_for(&job.out), &job);
        } else if (kind == RETICLE_PM2D_DIRECTION) {
            job.in = pyramid->planes[RETICLE_PM2D_GREY][level];
            GPU_LAUNCH(gpu, maps, pm2d_directions, blocks_for(&job.out), &job);
        } else {
            job.in = pyramid->planes[RETICLE_PM2D_DIRECTION][level];
            GPU_LAUNCH(gpu, maps, pm2d_spread, blocks_for(&job.out), &job);
        }
    }
}

bool reticle_gpu_pm2d_pyramid_build(ReticleGpu *gpu, ReticlePm2dPyramid *pyramid,
                                    const ReticleImage *frame, ReticlePm2dPlanes wanted,
                                    void *block, ReticleError *error)
{
    if (!pm2d_search_check_input(frame, pyramid, error))
        return false;
    ReticlePm2dPyramidInfo *info = &pyramid->info;
    const bool has_contrasts = info->min_contrast[1] > 0;
    if (pm2d_pyramid_place(pyramid, wanted, block) == 0 && has_contrasts)
        return true;
    Pm2dCudaMeasured measured = {.gain = info->gain};
    memcpy(measured.min_contrast, info->min_contrast, sizeof measured.min_contrast);
    Pm2dMapJob job = {.out = pyramid->planes[RETICLE_PM2D_GREY][0],
                      .measured =
                          gpu_scratch(gpu, sizeof measured + sizeof(NarrowRange[NARROW_MAX_TILES])),
                      .radius = info->spread_radius};
    reticle_gpu_upload(gpu, job.measured, &measured, sizeof measured);

    if (reticle_pm2d_planes_have(info->stored, RETICLE_PM2D_GREY, 0)) {
        job.in = *frame;
        if (frame->format == RETICLE_FORMAT_U16 && job.measured) {
            job.tiles = (NarrowRange *)(job.measured + 1);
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

    if (!reticle_gpu_download(gpu, &measured, job.measured, sizeof measured, error))
        return false;
    info->gain = measured.gain;
    memcpy(info->min_contrast, measured.min_contrast, sizeof measured.min_contrast);
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++) {
        info->bit_active[RETICLE_PM2D_UNSIGNED][level] |= (uint16_t)measured.bit_active[0][level];
        info->bit_active[RETICLE_PM2D_SIGNED][level] |= (uint16_t)measured.bit_active[1][level];
    }
    return true;
}
