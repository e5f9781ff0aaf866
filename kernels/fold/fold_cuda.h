/* The arguments of the fold's CUDA kernels. */
#pragma once

#include "bslz4/bslz4_cuda.h"
#include "fold/fold_limits.h"
#include "fold/projection.h"

/* The maximum numbers of frames and of chunks per launch. Their descriptions are passed by value,
 * and a kernel's arguments are limited to 4 KiB. */
#define FOLD_CUDA_FRAMES 8
#define FOLD_CUDA_CHUNKS 64

typedef struct {
    FoldLimits values;
    uint64_t *n_overloads; /* in device memory; it may be NULL unless `values.has_upper` */
} FoldCudaLimits;

typedef struct {
    ReticleProjection projection;
    FoldCudaLimits limits;
    int n_frames;
    ReticleImage frames[FOLD_CUDA_FRAMES];
} FoldFramesJob;

typedef struct {
    ReticleProjection projection, other;
} FoldMergeJob;

typedef struct {
    ReticleProjection projection;
    FoldCudaLimits limits;
    Bslz4CudaShape shape;
    uint32_t n_chunks;
    Bslz4CudaChunk chunks[FOLD_CUDA_CHUNKS];
} FoldChunksJob;
