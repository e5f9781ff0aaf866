/* The arguments of the spot finder's CUDA kernels. */
#pragma once

#include "core/cuda/launch.h"
#include "spots/ice.h"

/* The rows that one thread block thresholds. It reads a window's height more. */
#define SPOT_GPU_BAND_HEIGHT 32

/* The columns that one thread block thresholds. Its other threads sum the windows' margins. */
RETICLE_INLINE int spot_gpu_strip_width(int radius)
{
    return GPU_THREADS - 2 * radius;
}

/* What the host downloads of every frame. */
typedef struct {
    SpotTotals totals;
    IceVotes votes;
    uint32_t n_strong;
} SpotGpuCounts;

typedef struct {
    uint32_t pixel; /* y * width + x */
    /* The double's bits are in two halves, so that the struct has no padding to download. */
    uint32_t value_bits[2];
} SpotGpuPixel;

typedef struct {
    SpotFrame frame;
    const IceProbe *probes;
    uint32_t n_probes;
    /* These three start as zeros. */
    SpotGpuCounts *counts;
    uint32_t *bitmap;     /* rows of `stride` 32-bit words */
    uint32_t *row_starts; /* each row's number of strong pixels, and then its place in `strong` */
    uint32_t stride;
    SpotGpuPixel *strong;
} SpotGpuJob;
