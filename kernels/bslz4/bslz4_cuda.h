/* Chunks as the CUDA kernels take them. */
#pragma once

#include "core/cuda/launch.h"

/* A thread block's shared memory holds the planes of up to one block for each of its warps. */
#define BSLZ4_SHARED_SIZE 32768
#define BSLZ4_NO_DAMAGE UINT64_MAX

/* The host has checked that the blocks' lengths fill it. */
typedef struct {
    const uint8_t *bytes, *leftover;
    const uint64_t *starts; /* of every so many blocks; a warp walks the rest of the way */
    uint32_t blocks_per_start;
} Bslz4CudaChunk;

typedef struct {
    uint32_t n_elements, element_size, block_elements, n_blocks;
    uint32_t n_slots; /* blocks that a thread block inflates side by side */
    uint8_t *spill;   /* a frame's room for blocks that shared memory cannot hold, or NULL */
    uint64_t *damage; /* the least of chunk << 32 | block */
} Bslz4CudaShape;

typedef struct {
    Bslz4CudaShape shape;
    Bslz4CudaChunk chunk;
    void *elements;
} Bslz4DecodeJob;
