/* A convolution whose arguments have been checked, in the form that both the CPU and the GPU take.
 * Through patch.h, this header also defines the result of each pixel. */
#pragma once

#include <math.h>

#include "conv/conv.h"
#include "core/pixel.h"

typedef struct {
    ReticleImage in, out;
    ReticleConvBorder border;
    int n_kernels;
    bool is_double;   /* the sums are in double precision */
    const void *taps; /* in the job's precision, already divided by the divisor */
    double offset;
    double low, high; /* the range of an integer result, without a sentinel at its end */

    ReticleConvMethod method;
    int budget_rows; /* how many rows of im2col strips fit the memory budget */
} ConvJob;

typedef union {
    float f32[RETICLE_CONV_MAX_KERNELS * RETICLE_CONV_TAPS];
    double f64[RETICLE_CONV_MAX_KERNELS * RETICLE_CONV_TAPS];
} ConvTaps;

/* Checks the arguments, chooses the method, and fills `job` and the `taps` that it points to. */
bool conv_job_init(ConvJob *job, ConvTaps *taps, const ReticleConv *conv, const ReticleImage *in,
                   const ReticleImage *out, bool on_gpu, ReticleError *error);

RETICLE_INLINE bool conv_needs_double(ReticleFormat format)
{
    return format == RETICLE_FORMAT_U32 || format == RETICLE_FORMAT_S32 ||
           format == RETICLE_FORMAT_F64;
}

RETICLE_INLINE void *conv_out_row(const ConvJob *job, int kernel, int y)
{
    return reticle_image_row(&job->out, kernel * job->out.height + y);
}

#define TEMPLATE_FILE "conv/patch.h"
#include "conv/precisions.h"
