/* A chunk on its way to a GPU: checked, and with an index of its blocks. */
#pragma once

#include "bslz4/bslz4_cuda.h"
#include "bslz4/chunk.h"

/* All zeros is an empty one, and it may be used again. */
typedef struct {
    const uint8_t *chunk;
    size_t chunk_size;
    Bslz4Layout layout; /* its tasks are the runs of blocks that the index lists */
    ReticleScratch starts;
} Bslz4Parcel;

bool bslz4_parcel_pack(Bslz4Parcel *parcel, const void *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, ReticleError *error);

/* The device memory that it takes, and that any parcel of so large a frame normally fits. */
size_t bslz4_parcel_size(const Bslz4Parcel *parcel);
size_t bslz4_parcel_bound(const Bslz4Parcel *parcel);

/* With gpu_upload_concurrently(). */
Bslz4CudaChunk bslz4_parcel_send(const Bslz4Parcel *parcel, ReticleGpu *gpu, uint8_t *to);

/* Queues the clearing of the damage word, which lies in `room` with any spill. */
Bslz4CudaShape bslz4_cuda_shape(const Bslz4Layout *layout, ReticleGpu *gpu, ReticleGpuBlock *room);
