/* One convolution, checked and ready for either back end, and the definition of its pixels. */
#pragma once

#include <math.h>

#include "conv/conv.h"
#include "core/pixel.h"

typedef struct {
    ReticleImage in, out;
    ReticleConvBorder border;
    int n_kernels;
    bool wide;        /* the work is in double precision */
    const void *taps; /* in that precision, divided already */
    double offset;
    double low, high; /* of an integer result, less a sentinel at either end */

    ReticleConvMethod method;
    int budget_rows; /* of im2col's strips together */
} ConvJob;

typedef union {
    float narrow[RETICLE_CONV_MAX_KERNELS * RETICLE_CONV_TAPS];
    double wide[RETICLE_CONV_MAX_KERNELS * RETICLE_CONV_TAPS];
} ConvTaps;

bool conv_job_init(ConvJob *job, ConvTaps *taps, const ReticleConv *conv, const ReticleImage *in,
                   const ReticleImage *out, bool on_gpu, ReticleError *error);

RETICLE_INLINE bool conv_is_wide(ReticleFormat format)
{
    return format == RETICLE_FORMAT_U32 || format == RETICLE_FORMAT_S32 ||
           format == RETICLE_FORMAT_F64;
}

RETICLE_INLINE void *conv_out_row(const ConvJob *job, int kernel, int y)
{
    return reticle_image_row(&job->out, kernel * job->out.height + y);
}

#define WORK_FILE "conv/patch.h"
#include "conv/precisions.h"
