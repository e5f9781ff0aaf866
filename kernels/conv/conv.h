/* 3x3 convolution with a bank of kernels.
 *
 *     out[k][y][x] = offset + sum of in[y + ky - 1][x + kx - 1] * kernels[k][ky][kx] / divisor
 *
 * The kernel is not flipped. A tap (one coefficient of a kernel) of 0 is skipped, so a NaN under it
 * does not reach the result. Pixels of U32, S32 and F64 are summed in double precision, and the
 * others in single precision. Integer results are rounded to nearest, ties to even, and saturated.
 *
 * A pixel that holds the sentinel gives the sentinel, or NaN in a floating-point result. In the
 * patch of a neighbour, it is replaced by that neighbour's own value. A valid result that would
 * equal the sentinel is moved by one level.
 *
 * The result is the same bit for bit for every thread count. With the direct method it is also the
 * same on every vector tier and on the GPU. Plain C, ORC and im2col may round their sums
 * differently. */
#pragma once

#include "../core/image.h"

#define RETICLE_CONV_TAPS 9
#define RETICLE_CONV_MAX_KERNELS 256
#define RETICLE_CONV_DEFAULT_BUDGET ((size_t)64 << 20)

typedef enum {
    RETICLE_CONV_AUTO,
    RETICLE_CONV_DIRECT,
    RETICLE_CONV_IM2COL, /* a matrix of patches times the kernels, in strips of rows */
} ReticleConvMethod;

/* Says what a patch (the 3x3 pixels around one pixel) holds outside the frame and at sentinels. A
 * zeroed struct means zero padding and no sentinel. */
typedef struct {
    bool replicate; /* repeat the edge pixels outwards, instead of padding with zeros */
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

#define RETICLE_CONV_PRESETS \
    "identity, blur, box, sharpen, sobel-x, sobel-y, scharr-x, scharr-y or laplace"

/* Gives the taps of one of RETICLE_CONV_PRESETS, or returns false for any other name. */
RETICLE_API bool reticle_conv_preset(const char *name, double taps[RETICLE_CONV_TAPS]);

/* Checks the kernels, the divisor, the offset and the method, without a frame. */
RETICLE_API bool reticle_conv_check(const ReticleConv *conv, ReticleError *error);

/* Sets `*method` to the method that would run on such frames, which is never RETICLE_CONV_AUTO.
 * Fails if the results would be too large, or if im2col is requested and cannot run. */
RETICLE_API bool reticle_conv_choose(const ReticleConv *conv, int64_t width, int64_t height,
                                     ReticleFormat format, bool on_gpu, ReticleConvMethod *method,
                                     ReticleError *error);

/* Convolves `in` with every kernel. `out` describes the first result, which has the input's size,
 * and its format or F32. Each further result starts `height` rows after the one before. */
RETICLE_API bool reticle_conv_apply(const ReticleConv *conv, const ReticleImage *in,
                                    const ReticleImage *out, int n_threads, ReticleError *error);

/* Writes the patches of `n_rows` rows, from `first_row` on, as an [n_rows * width, 9] matrix of F32
 * or F64, for the caller's own matrix multiplication. */
RETICLE_API bool reticle_conv_im2col(const ReticleImage *in, ReticleConvBorder border,
                                     int first_row, int n_rows, ReticleFormat format, void *matrix,
                                     ReticleError *error);
