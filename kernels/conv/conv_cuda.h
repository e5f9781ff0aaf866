/* The arguments of the convolution's CUDA kernels. */
#pragma once

#include "conv/job.h"

/* One strip of rows of the im2col method. */
typedef struct {
    ConvJob conv;
    int first_row;
    uint32_t n_patches;
    void *matrix;
} ConvStripJob;
