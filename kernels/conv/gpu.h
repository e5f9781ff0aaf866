/* Convolution on a GPU. */
#pragma once

#include "../core/gpu.h"
#include "conv.h"

/* Queues what reticle_conv_apply() does, on images in device memory. */
RETICLE_API bool reticle_gpu_conv_apply(ReticleGpu *gpu, const ReticleConv *conv,
                                        const ReticleImage *in, const ReticleImage *out,
                                        ReticleError *error);

/* Compares the GPU with the CPU on a small known case. */
RETICLE_API bool reticle_gpu_conv_check(ReticleGpu *gpu, ReticleError *error);
