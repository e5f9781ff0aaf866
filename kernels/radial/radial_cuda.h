/* The arguments of the radial profile's CUDA kernel. */
#pragma once

#include "core/cuda/launch.h"
#include "core/image.h"

/* A thread block takes a tile of GPU_THREADS columns and RADIAL_TILE_ROWS rows. */
#define RADIAL_TILE_ROWS 64

/* CUDA has atomic additions only for this 64-bit type. A negative sum is in two's complement. */
typedef struct {
    unsigned long long sum, weight;
} RadialTotal;

typedef struct {
    ReticleImage frame;
    int64_t lowest, highest; /* of the valid values */
    ReticleSentinel sentinel;
    const uint16_t *bins;
    const uint32_t *weights;
    RadialTotal *totals; /* for each bin; they start at 0 */
    int tiles_across;
} RadialTileJob;
