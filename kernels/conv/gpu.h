/* Convolution on a GPU. */
#pragma once

#include "../core/gpu.h"
#include "conv.h"

/* Like reticle_conv_apply(), on images in device memory. The work is only queued. */
RETICLE_API bool reticle_gpu_conv_apply(ReticleGpu *gpu, const ReticleConv *conv,
                                        const ReticleImage *in, const ReticleImage *out,
                                        ReticleError *error);

/* A self-test: checks that the GPU and the CPU agree on a small known convolution. */
RETICLE_API bool reticle_gpu_conv_check(ReticleGpu *gpu, ReticleError *error);
