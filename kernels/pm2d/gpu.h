/* Shape matching on a GPU. Frames, pyramids and maps are in device memory.
 *
 * Pyramids and scores are the CPU's, bit for bit. Matches differ from the CPU's by rounding alone,
 * since sums over a model's edges are taken in another order. */
#pragma once

#include "../core/gpu.h"
#include "matcher.h"
#include "score.h"

/* As reticle_pm2d_pyramid_init(). With `copy_frame`, the block gets its own level 0 even of a U8
 * frame. The contrasts in `info` are settled by the first build. */
RETICLE_API bool reticle_gpu_pm2d_pyramid_init(ReticlePm2dPyramid *pyramid,
                                               const ReticleImage *frame,
                                               ReticlePm2dSpreadSettings settings, bool copy_frame,
                                               ReticleError *error);

/* As reticle_pm2d_pyramid_build(). It waits for the result, to fill `info`. */
RETICLE_API bool reticle_gpu_pm2d_pyramid_build(ReticleGpu *gpu, ReticlePm2dPyramid *pyramid,
                                                const ReticleImage *frame, ReticlePm2dPlanes wanted,
                                                void *block, ReticleError *error);

/* One variant's F32 map: as reticle_pm2d_score(), or with a `box` as reticle_pm2d_rescored() on the
 * background of that box. The variants are on the host. */
RETICLE_API bool reticle_gpu_pm2d_score(ReticleGpu *gpu, const ReticleImage *spread,
                                        const ReticlePm2dVariants *variants, int variant,
                                        const ReticlePm2dBox *box, const ReticleImage *scores,
                                        ReticleError *error);

/* A matcher's models and variants on a GPU. One thread at a time may use the two. */
typedef struct ReticleGpuPm2dMatcher ReticleGpuPm2dMatcher;

/* The matcher outlives every search, but may be freed before this is. */
RETICLE_API ReticleGpuPm2dMatcher *
reticle_gpu_pm2d_matcher_new(ReticleGpu *gpu, ReticlePm2dMatcher *matcher, ReticleError *error);
RETICLE_API void reticle_gpu_pm2d_matcher_free(ReticleGpuPm2dMatcher *matcher);

/* As reticle_pm2d_matcher_find(). `frame` may be NULL if there is a pyramid. The timeout is looked
 * at between launches. */
RETICLE_API bool reticle_gpu_pm2d_matcher_find(ReticleGpuPm2dMatcher *matcher,
                                               const ReticleImage *frame,
                                               const ReticlePm2dPyramid *pyramid,
                                               const ReticlePm2dOptions *options,
                                               ReticlePm2dResult *result, ReticleError *error);

/* Compares the GPU with the CPU on a small known case. */
RETICLE_API bool reticle_gpu_pm2d_check(ReticleGpu *gpu, ReticleError *error);
