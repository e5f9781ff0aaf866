/* The arguments of the convolution's CUDA kernels. */
#pragma once

#include "conv/job.h"

typedef struct {
    ConvJob conv;
    int first_row;
    uint32_t n_patches;
    void *matrix;
} ConvStripJob;
