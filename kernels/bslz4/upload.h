/* Prepares a chunk for a GPU, and uploads it. The host validates the block lengths and adds an
 * index of block offsets, so that the GPU can decode the blocks in parallel. */
#pragma once

#include "bslz4/bslz4_cuda.h"
#include "bslz4/chunk.h"

/* A zeroed struct is ready for bslz4_upload_prepare(), and can be reused for any number of
 * chunks. */
typedef struct {
    const uint8_t *chunk;
    size_t chunk_size;
    Bslz4Layout layout;    /* each of its tasks is a run of blocks with one index entry */
    ReticleScratch starts; /* the index */
} Bslz4Upload;

/* Checks the chunk and builds its index. The chunk must stay valid until it has been sent. */
bool bslz4_upload_prepare(Bslz4Upload *upload, const void *chunk, size_t chunk_size,
                          size_t n_elements, size_t element_size, ReticleError *error);

/* Returns the bytes of device memory that this chunk and its index take. */
size_t bslz4_upload_size(const Bslz4Upload *upload);

/* Returns a size that holds this chunk, and any other of the same frame size with default blocks.
 * Reserving that much avoids reallocation from frame to frame. */
size_t bslz4_upload_bound(const Bslz4Upload *upload);

/* Queues the upload to `to`. Call gpu_join_uploads() before launching a kernel that reads it. */
Bslz4CudaChunk bslz4_upload_send(const Bslz4Upload *upload, ReticleGpu *gpu, uint8_t *to);

/* Returns the kernels' view of a layout. Reserves the damage word and any spill area in
 * `workspace`, and queues the reset of the damage word. */
Bslz4CudaShape bslz4_cuda_shape(const Bslz4Layout *layout, ReticleGpu *gpu,
                                ReticleGpuBlock *workspace);
