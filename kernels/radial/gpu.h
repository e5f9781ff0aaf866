/* Radial profiles on a GPU. Only each bin's two sums come back to the host. */
#pragma once

#include "../core/gpu.h"
#include "radial.h"

/* The device's copy of the pixels' bins and corrections. `gpu` must outlive it. */
typedef struct ReticleGpuRadial ReticleGpuRadial;

RETICLE_API ReticleGpuRadial *reticle_gpu_radial_new(ReticleGpu *gpu, ReticleError *error);
RETICLE_API void reticle_gpu_radial_free(ReticleGpuRadial *device);

/* Like reticle_radial_integrate(), for a frame of an integer format in device memory. The first
 * call after reticle_radial_prepare() uploads six bytes for each pixel. */
RETICLE_API bool reticle_gpu_radial_integrate(ReticleGpuRadial *device, ReticleRadial *radial,
                                              const ReticleImage *frame, double min_valid,
                                              double max_valid, ReticleSentinel sentinel,
                                              ReticleError *error);

/* A self-test: checks that the GPU and the CPU agree on a small known frame. */
RETICLE_API bool reticle_gpu_radial_check(ReticleGpu *gpu, ReticleError *error);
