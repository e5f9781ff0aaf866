/* A known case: the simulator's part, found in its own picture. */
#include <math.h>

#include "core/launch.h"
#include "core/memory.h"
#include "pm2d/gpu.h"
#include "sim/belt.h"

#define SIDE 48
#define TOLERANCE 0.01

static bool compare(ReticleGpu *gpu, ReticlePm2dMatcher *matcher, const ReticleImage *picture,
                    ReticleError *error)
{
    const ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    ReticlePm2dResult result;
    if (!reticle_pm2d_matcher_find(matcher, picture, NULL, &options, &result, 1, error) ||
        !gpu_verdict(result.n_matches == 1, "matching", error))
        return false;
    const ReticlePm2dMatch expected = result.matches[0];

    ReticleGpuBlock block = {0};
    ReticleImage copy = *picture;
    copy.data = reticle_gpu_reserve(gpu, &block, SIDE, SIDE);
    reticle_gpu_upload_image(gpu, &copy, picture);
    ReticleGpuPm2dMatcher *twin = reticle_gpu_pm2d_matcher_new(gpu, matcher, error);
    const bool ran =
        twin && reticle_gpu_pm2d_matcher_find(twin, &copy, NULL, &options, &result, error);
    reticle_gpu_pm2d_matcher_free(twin);
    reticle_gpu_release(gpu, &block);
    return ran &&
           gpu_verdict(result.n_matches == 1 && fabs(result.matches->x - expected.x) < TOLERANCE &&
                           fabs(result.matches->y - expected.y) < TOLERANCE &&
                           fabs(result.matches->angle - expected.angle) < TOLERANCE,
                       "matching", error);
}

bool reticle_gpu_pm2d_check(ReticleGpu *gpu, ReticleError *error)
{
    uint8_t pixels[SIDE * SIDE];
    const ReticleImage picture = reticle_image_packed(pixels, SIDE, SIDE, RETICLE_FORMAT_U8);
    reticle_belt_draw_model(&(ReticleBelt){.part_size = SIDE}, &picture);
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, error);
    ReticlePm2dTarget target = {model, RETICLE_PM2D_RANGE_DEFAULTS};
    target.range.angle_min = -7;
    target.range.angle_max = 10;
    ReticlePm2dMatcher *matcher = model ? reticle_pm2d_matcher_new(&target, 1, error) : NULL;
    const bool same = matcher && compare(gpu, matcher, &picture, error);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
    return same;
}
