/* 3x3 convolution with a bank of kernels.
 *
 *     out[k][y][x] = offset + sum of in[y + ky - 1][x + kx - 1] * kernels[k][ky][kx] / divisor
 *
 * The kernel is not flipped. A tap of 0 is left out, so a NaN under it does no harm. Pixels of U32,
 * S32 and F64 are summed in double precision, and the others in single. Integer results are rounded
 * to nearest, ties to even, and saturated.
 *
 * A sentinel stays one, or becomes NaN in a floating-point result. Its neighbours see their own
 * value in its place. A result that would equal it is moved by one.
 *
 * Every thread count gives the same bits. So does the direct method on every vector tier and on the
 * GPU. Plain C, ORC and im2col may round their sums differently. */
#pragma once

#include "../core/image.h"

#define RETICLE_CONV_TAPS 9
#define RETICLE_CONV_MAX_KERNELS 256
#define RETICLE_CONV_DEFAULT_BUDGET ((size_t)64 << 20)

typedef enum {
    RETICLE_CONV_AUTO,
    RETICLE_CONV_DIRECT,
    RETICLE_CONV_IM2COL, /* the patches as a matrix, in strips of rows, through a gemm */
} ReticleConvMethod;

/* What a patch holds where the frame has no value. All zeros is zero padding and no sentinel. */
typedef struct {
    bool replicate; /* the nearest pixel stands for those outside */
    ReticleSentinel sentinel;
} ReticleConvBorder;

typedef struct {
    const double *kernels; /* nine numbers each, in row order */
    int n_kernels;
    double divisor, offset;
    ReticleConvBorder border;
    ReticleConvMethod method;
    size_t memory_budget; /* bytes, for the strips of im2col */
} ReticleConv;

#define RETICLE_CONV_DEFAULTS                                                         \
    RETICLE_VALUE(ReticleConv, NULL, 1, 1, 0, {false, {false, 0}}, RETICLE_CONV_AUTO, \
                  RETICLE_CONV_DEFAULT_BUDGET)

/* Fails for kernels, a divisor or an offset that make no sense. */
RETICLE_API bool reticle_conv_check(const ReticleConv *conv, ReticleError *error);

/* The method that runs for such frames; never AUTO. Fails for a shape that is too large, and if
 * im2col is asked for and cannot run. */
RETICLE_API bool reticle_conv_choose(const ReticleConv *conv, int64_t width, int64_t height,
                                     ReticleFormat format, bool on_gpu, ReticleConvMethod *method,
                                     ReticleError *error);

/* `out` is the first result, of the input's size and in its format or F32. Each further one follows
 * `height` rows later. */
RETICLE_API bool reticle_conv_apply(const ReticleConv *conv, const ReticleImage *in,
                                    const ReticleImage *out, int n_threads, ReticleError *error);

/* Writes the patches of `n_rows` rows from `first_row` on as a [n_rows * width, 9] matrix of F32 or
 * F64, for a gemm of the caller's. */
RETICLE_API bool reticle_conv_im2col(const ReticleImage *in, ReticleConvBorder border,
                                     int first_row, int n_rows, ReticleFormat format, void *matrix,
                                     ReticleError *error);
