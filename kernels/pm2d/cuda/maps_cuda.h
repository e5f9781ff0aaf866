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

/* A pyramid's view, in device memory. The kernels find their planes there, so that their arguments
 * stay the same from frame to frame, wherever the frame and the block lie. */
typedef struct {
    ReticleImage frame;
    ReticleImage planes[RETICLE_PM2D_N_KINDS][RETICLE_PM2D_LEVELS];
    Pm2dCudaMeasured *measured;
    /* `measured` starts as a copy of `*earlier`, or of `given` if that is NULL. */
    const Pm2dCudaMeasured *earlier;
    Pm2dCudaMeasured given;
} Pm2dCudaPyramid;

typedef struct {
    Pm2dCudaPyramid *to;
    Pm2dCudaPyramid pyramid;
} Pm2dPlaceJob;

typedef struct {
    const Pm2dCudaPyramid *pyramid;
    const ReticleImage *in, *out; /* members of `pyramid` */
    NarrowRange *tiles;           /* of a U16 frame */
    int n_tiles;
    int16_t level, radius;
} Pm2dMapJob;
