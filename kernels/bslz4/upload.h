/* Uploads a chunk to a GPU, with the starts of its index, so that the GPU can decode the blocks in
 * parallel. */
#pragma once

#include "bslz4/bslz4_cuda.h"
#include "bslz4/index.h"

/* Checks that the GPU's kernels can decode an array of this shape. */
bool bslz4_upload_check(size_t n_elements, size_t element_size, ReticleError *error);

/* Returns the bytes of device memory that a chunk and its index take. */
size_t bslz4_upload_size(const ReticleBslz4Index *index);

/* Returns a size that holds this chunk, and any other of the same frame size with default blocks.
 * Reserving that much avoids reallocation from frame to frame. */
size_t bslz4_upload_bound(const ReticleBslz4Index *index);

/* Queues the upload to `to`. Call gpu_join_uploads() before launching a kernel that reads it. A
 * chunk or an index in pinned memory must stay unchanged until the upload has ended. */
Bslz4CudaChunk bslz4_upload_send(const ReticleBslz4Index *index, ReticleGpu *gpu, uint8_t *to);

/* Returns the bytes of device memory for a launch's damage word and any spill area. */
size_t bslz4_cuda_workspace_size(const Bslz4Layout *layout);

/* Returns the kernels' view of a layout, and queues the reset of the damage word in `workspace`. */
Bslz4CudaShape bslz4_cuda_shape(const Bslz4Layout *layout, ReticleGpu *gpu, uint8_t *workspace);
