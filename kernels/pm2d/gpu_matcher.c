#include "pm2d/gpu_private.h"

ReticleGpuPm2dMatcher *reticle_gpu_pm2d_matcher_new(ReticleGpu *gpu, ReticlePm2dMatcher *host,
                                                    ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = reticle_alloc_zeroed(1, sizeof *matcher, error);
    if (!matcher)
        return NULL;
    matcher->gpu = gpu;
    matcher->host = host;
    if (pm2d_gpu_send_plans(matcher, error))
        return matcher;
    reticle_gpu_pm2d_matcher_free(matcher);
    return NULL;
}

void reticle_gpu_pm2d_matcher_free(ReticleGpuPm2dMatcher *matcher)
{
    if (!matcher)
        return;
    ReticleGpuBlock *blocks[] = {&matcher->constants, &matcher->own_planes, &matcher->top,
                                 &matcher->scene, &matcher->lists};
    for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
        reticle_gpu_release(matcher->gpu, blocks[i]);
    reticle_scratch_clear(&matcher->steps);
    reticle_scratch_clear(&matcher->tally);
    reticle_scratch_clear(&matcher->staged);
    reticle_free(matcher->plans);
    reticle_free(matcher);
}

bool reticle_gpu_pm2d_matcher_find(ReticleGpuPm2dMatcher *matcher, const ReticleImage *frame,
                                   const ReticlePm2dPyramid *pyramid,
                                   const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                                   ReticleError *error)
{
    pm2d_matcher_start(matcher->host, options, &pm2d_gpu_stages, matcher, 1);
    ReticlePm2dPyramid complete;
    if (pyramid)
        complete = *pyramid;
    else if (!reticle_gpu_pm2d_pyramid_init(&complete, frame, RETICLE_PM2D_SPREAD_DEFAULTS, false,
                                            error))
        return false;
    const ReticlePm2dPlanes wanted = matcher->host->planes;
    void *block = reticle_gpu_reserve(matcher->gpu, &matcher->own_planes,
                                      reticle_pm2d_pyramid_size(&complete, wanted), 1);
    return reticle_gpu_is_sound(matcher->gpu, error) &&
           reticle_gpu_pm2d_pyramid_build(matcher->gpu, &complete, frame, wanted, block, error) &&
           pm2d_matcher_search(matcher->host, &complete, options, result, error);
}
