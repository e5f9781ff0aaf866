/* The graph gradient on a GPU. The functions match those of dnfr.h, except that images are in
 * device memory and the work is only queued. */
#pragma once

#include "../core/gpu.h"
#include "dnfr.h"

/* A copy of a graph in device memory, with scratch memory. */
typedef struct ReticleGpuDnfr ReticleGpuDnfr;

RETICLE_API ReticleGpuDnfr *reticle_gpu_dnfr_new(ReticleGpu *gpu, const ReticleDnfr *graph,
                                                 ReticleError *error);
RETICLE_API void reticle_gpu_dnfr_free(ReticleGpuDnfr *graph);

RETICLE_API bool reticle_gpu_dnfr_apply(ReticleGpuDnfr *graph, const ReticleDnfrState *state,
                                        const ReticleDnfrWeights *weights, const ReticleImage *out,
                                        ReticleError *error);

RETICLE_API bool reticle_gpu_dnfr_orientation(ReticleGpu *gpu, const ReticleImage *grey,
                                              ReticleSentinel sentinel, double smoothing,
                                              void *memory, ReticleImage *phase,
                                              ReticleError *error);

/* A self-test: checks that the GPU and the CPU agree on a small known grid. */
RETICLE_API bool reticle_gpu_dnfr_check(ReticleGpu *gpu, ReticleError *error);
