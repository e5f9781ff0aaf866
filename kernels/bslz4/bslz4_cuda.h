/* The arguments of the CUDA kernels that decode bitshuffle + LZ4 chunks. */
#pragma once

#include "core/cuda/launch.h"

/* The bytes of shared memory per thread block. They hold the bit planes of up to one bitshuffle
 * block per warp. */
#define BSLZ4_SHARED_SIZE 32768
#define BSLZ4_NO_DAMAGE UINT64_MAX

/* A chunk in device memory. The host has checked that its block lengths add up to its size. */
typedef struct {
    const uint8_t *bytes, *leftover;
    const uint64_t *starts; /* the offset of every `blocks_per_start`-th block */
    uint32_t blocks_per_start;
} Bslz4CudaChunk;

/* The geometry and the workspace that all chunks of one launch share. */
typedef struct {
    uint32_t n_elements, element_size, block_elements, n_blocks;
    uint32_t n_slots; /* bitshuffle blocks that one thread block decompresses at once */
    uint8_t *spill;   /* a whole frame's planes if one block exceeds shared memory, or NULL */
    uint64_t *damage; /* the smallest (chunk << 32 | block) that is damaged */
} Bslz4CudaShape;

typedef struct {
    Bslz4CudaShape shape;
    Bslz4CudaChunk chunk;
    void *elements;
} Bslz4DecodeJob;
