/* Shape matching on a GPU. Frames, pyramids and maps are in device memory.
 *
 * Pyramids and scores equal the CPU's bit for bit. Matches differ from the CPU's only by rounding,
 * because sums over a model's edges are added in another order. */
#pragma once

#include "../core/gpu.h"
#include "matcher.h"
#include "score.h"

/* The GPU's reticle_pm2d_pyramid_init(). With `copy_frame`, the pyramid's block gets its own level
 * 0 even for a U8 frame. `info.min_contrast` is valid only after the first build. */
RETICLE_API bool reticle_gpu_pm2d_pyramid_init(ReticlePm2dPyramid *pyramid,
                                               const ReticleImage *frame,
                                               ReticlePm2dSpreadSettings settings, bool copy_frame,
                                               ReticleError *error);

/* The GPU's reticle_pm2d_pyramid_build(). Waits for the device, in order to fill `info`. Fails for
 * a frame of another size than the pyramid. */
RETICLE_API bool reticle_gpu_pm2d_pyramid_build(ReticleGpu *gpu, ReticlePm2dPyramid *pyramid,
                                                const ReticleImage *frame, ReticlePm2dPlanes wanted,
                                                void *block, ReticleError *error);

/* Computes one variant's F32 score map. Without a `box` it equals reticle_pm2d_score(); with one it
 * equals reticle_pm2d_rescored() on the background of that box. `variants` is in host memory. */
RETICLE_API bool reticle_gpu_pm2d_score(ReticleGpu *gpu, const ReticleImage *spread,
                                        const ReticlePm2dVariants *variants, int variant,
                                        const ReticlePm2dBox *box, const ReticleImage *scores,
                                        ReticleError *error);

/* A copy of a matcher's models and variants on a GPU. Only one thread at a time may use the copy or
 * the matcher that it was made from. */
typedef struct ReticleGpuPm2dMatcher ReticleGpuPm2dMatcher;

/* Copies a matcher to the GPU. `matcher` must outlive every search with the copy, but may be freed
 * before the copy is. */
RETICLE_API ReticleGpuPm2dMatcher *
reticle_gpu_pm2d_matcher_new(ReticleGpu *gpu, ReticlePm2dMatcher *matcher, ReticleError *error);
RETICLE_API void reticle_gpu_pm2d_matcher_free(ReticleGpuPm2dMatcher *matcher);

/* The GPU's reticle_pm2d_matcher_find(). `frame` may be NULL if `pyramid` has its level 0. The
 * timeout is checked between kernel launches. */
RETICLE_API bool reticle_gpu_pm2d_matcher_find(ReticleGpuPm2dMatcher *matcher,
                                               const ReticleImage *frame,
                                               const ReticlePm2dPyramid *pyramid,
                                               const ReticlePm2dOptions *options,
                                               ReticlePm2dResult *result, ReticleError *error);

/* Runs a small known case, and fails if the GPU's result differs from the CPU's. */
RETICLE_API bool reticle_gpu_pm2d_check(ReticleGpu *gpu, ReticleError *error);
