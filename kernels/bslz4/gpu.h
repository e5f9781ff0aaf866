/* Decodes bitshuffle + LZ4 on a GPU, so that only the compressed chunk crosses the bus. */
#pragma once

#include "../core/gpu.h"
#include "bslz4.h"

/* Scratch memory on the host and on the device. Only one thread at a time may use it. */
typedef struct ReticleGpuBslz4 ReticleGpuBslz4;

RETICLE_API ReticleGpuBslz4 *reticle_gpu_bslz4_new(ReticleGpu *gpu, ReticleError *error);
RETICLE_API void reticle_gpu_bslz4_free(ReticleGpuBslz4 *decoder);

/* Like reticle_bslz4_decode(), from a chunk on the host into device memory that is aligned to 16
 * bytes. Elements have 1, 2 or 4 bytes. The call waits for the result, so that it can report
 * damage. */
RETICLE_API bool reticle_gpu_bslz4_decode(ReticleGpuBslz4 *decoder, const void *chunk,
                                          size_t chunk_size, void *elements, size_t n_elements,
                                          size_t element_size, ReticleError *error);

/* The same for a chunk that has been checked and indexed already. */
RETICLE_API bool reticle_gpu_bslz4_decode_indexed(ReticleGpuBslz4 *decoder,
                                                  const ReticleBslz4Index *index, void *elements,
                                                  ReticleError *error);

/* A self-test: checks that the GPU decodes a small known chunk correctly. */
RETICLE_API bool reticle_gpu_bslz4_check(ReticleGpu *gpu, ReticleError *error);
