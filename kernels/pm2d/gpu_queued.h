/* Builds and searches a pyramid on a GPU with no wait in between. What the kernels measure in the
 * frame then stays in the pyramid's block, and its `info` lacks the gain, the contrasts and the
 * active bits.
 *
 * The plugins use this header. It is not installed, and its declarations may change. */
#pragma once

#include "pm2d/gpu.h"

/* Returns the size in bytes of the block that reticle_gpu_pm2d_pyramid_queue() needs. */
RETICLE_API size_t reticle_gpu_pm2d_queued_size(const ReticlePm2dPyramid *pyramid,
                                                ReticlePm2dPlanes wanted);

/* Queues the first reticle_gpu_pm2d_pyramid_build() of a pyramid, and does not wait for it. */
RETICLE_API bool reticle_gpu_pm2d_pyramid_queue(ReticleGpu *gpu, ReticlePm2dPyramid *pyramid,
                                                const ReticleImage *frame, ReticlePm2dPlanes wanted,
                                                void *block, ReticleError *error);

/* Does reticle_pm2d_pyramid_open() for a block in host memory, which may be the copy of a queued
 * pyramid's. */
RETICLE_API void reticle_gpu_pm2d_open_on_host(ReticlePm2dPyramid *pyramid,
                                               const ReticlePm2dPyramidInfo *info,
                                               const ReticleImage *frame, const void *block);

/* Does reticle_gpu_pm2d_matcher_find() for a pyramid that may have been queued. `block` is the one
 * that it was opened on, or else NULL. */
RETICLE_API bool reticle_gpu_pm2d_find_queued(ReticleGpuPm2dMatcher *matcher,
                                              const ReticleImage *frame,
                                              const ReticlePm2dPyramid *pyramid, const void *block,
                                              const ReticlePm2dOptions *options,
                                              ReticlePm2dResult *result, ReticleError *error);
