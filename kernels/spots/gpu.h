/* Finds spots in frames that are on a GPU. Only the strong pixels and a few counts are downloaded,
 * and the host joins those pixels into spots. */
#pragma once

#include "../core/gpu.h"
#include "spots.h"

/* Scratch memory on the device, with a copy of the last finder's mask. Only one thread at a time
 * may use it. */
typedef struct ReticleGpuSpots ReticleGpuSpots;

RETICLE_API ReticleGpuSpots *reticle_gpu_spots_new(ReticleGpu *gpu, ReticleError *error);
RETICLE_API void reticle_gpu_spots_free(ReticleGpuSpots *spots);

/* Like reticle_spot_finder_find(), for a frame in device memory. It waits for the results. */
RETICLE_API bool reticle_gpu_spots_find(ReticleGpuSpots *spots, ReticleSpotFinder *finder,
                                        const ReticleImage *frame, ReticleError *error);

/* A self-test: checks that the GPU and the CPU find the same spots in a small known frame. */
RETICLE_API bool reticle_gpu_spots_check(ReticleGpu *gpu, ReticleError *error);
