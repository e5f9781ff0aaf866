/* The arguments of the CUDA kernels that build a pyramid. */
#pragma once

#include "pm2d/pyramid.h"

/* What the kernels measure in a frame. They pass it to each other in device memory, with no trip to
 * the host. */
typedef struct {
    uint32_t lowest, highest; /* the range of a U16 frame's values */
    float gain;
    float min_contrast[RETICLE_PM2D_LEVELS];
    uint32_t bit_active[2][RETICLE_PM2D_LEVELS]; /* unsigned, signed */
} Pm2dCudaMeasured;

typedef struct {
    ReticleImage in, out;
    Pm2dCudaMeasured *measured;
    int level, radius;
} Pm2dMapJob;
