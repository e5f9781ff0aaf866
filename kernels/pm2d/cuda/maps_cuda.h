/* The arguments of the CUDA kernels that build a pyramid. */
#pragma once

#include "core/convert/narrow_dsp.h"
#include "pm2d/pyramid.h"

/* What the kernels measure in a frame. They pass it to each other in device memory, with no trip to
 * the host. */
typedef struct {
    NarrowCurve curve; /* of a U16 frame */
    float gain;
    float min_contrast[RETICLE_PM2D_LEVELS];
    uint32_t bit_active[2][RETICLE_PM2D_LEVELS]; /* unsigned, signed */
} Pm2dCudaMeasured;

typedef struct {
    ReticleImage in, out;
    Pm2dCudaMeasured *measured;
    NarrowRange *tiles; /* of a U16 frame */
    int n_tiles;
    int level, radius;
} Pm2dMapJob;
