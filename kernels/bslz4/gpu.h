/* Decoding on a GPU. Only the compressed chunk crosses the bus. */
#pragma once

#include "../core/gpu.h"

/* Scratch memory on both sides. One thread at a time may use it. */
typedef struct ReticleGpuBslz4 ReticleGpuBslz4;

RETICLE_API ReticleGpuBslz4 *reticle_gpu_bslz4_new(ReticleGpu *gpu, ReticleError *error);
RETICLE_API void reticle_gpu_bslz4_free(ReticleGpuBslz4 *decoder);

/* As reticle_bslz4_decode(), from a chunk on the host into device memory that is aligned to 16
 * bytes. Elements have 1, 2 or 4 bytes. It waits for the result, to tell of damage. */
RETICLE_API bool reticle_gpu_bslz4_decode(ReticleGpuBslz4 *decoder, const void *chunk,
                                          size_t chunk_size, void *elements, size_t n_elements,
                                          size_t element_size, ReticleError *error);

/* Compares the GPU with the CPU on a small known case. */
RETICLE_API bool reticle_gpu_bslz4_check(ReticleGpu *gpu, ReticleError *error);
