/* Checks the arguments of a convolution, chooses its method, and runs it. */
#include "conv/conv_dsp.h"

bool reticle_conv_check(const ReticleConv *conv, ReticleError *error)
{
    if (conv->n_kernels < 1 || conv->n_kernels > RETICLE_CONV_MAX_KERNELS)
        return RETICLE_FAIL(error, INVALID, "kernel: a bank has 1 to %d kernels, not %d",
                            RETICLE_CONV_MAX_KERNELS, conv->n_kernels);
    if (!conv->kernels)
        return RETICLE_FAIL(error, INVALID, "kernel: the bank's numbers are NULL");
    if ((unsigned)conv->method > RETICLE_CONV_IM2COL)
        return RETICLE_FAIL(error, INVALID, "method: %d is not a ReticleConvMethod",
                            (int)conv->method);
    if (!isfinite(conv->divisor) || conv->divisor == 0)
        return RETICLE_FAIL(error, INVALID, "divisor is 0, or not finite");
    if (!isfinite((float)conv->offset))
        return RETICLE_FAIL(error, INVALID, "offset is not finite in single precision");
    for (int i = 0; i < conv->n_kernels * RETICLE_CONV_TAPS; i++)
        if (!isfinite((float)(conv->kernels[i] / conv->divisor)))
            return RETICLE_FAIL(
                error, INVALID,
                "kernel: number %d, over the divisor, is not finite in single precision", i + 1);
    return true;
}

/* Returns the bytes that im2col needs for the patches and the products of one row. */
static size_t strip_row_size(const ReticleConv *conv, int64_t width, ReticleFormat format)
{
    return (size_t)width * (size_t)(RETICLE_CONV_TAPS + conv->n_kernels) *
           (conv_needs_double(format) ? sizeof(double) : sizeof(float));
}

/* The direct method has a fixed cost per row and kernel, which is largest for integer results. So
 * im2col is faster only on narrow frames with many kernels; docs/benchmarks.md has the measurements
 * behind these limits. No GPU was measured, but there im2col does the same multiplications and
 * moves more memory. */
static bool im2col_is_faster(const ReticleConv *conv, int64_t width, ReticleFormat format,
                             bool on_gpu)
{
    const int64_t n = conv->n_kernels;
    const bool enough = reticle_format_info(format)->is_integer
                            ? 64 * n >= width * width || 2 * n >= width
                            : 16 * n >= width * width;
    return !on_gpu && width < CONV_MIN_VECTOR_WIDTH && n >= 4 && enough;
}

bool reticle_conv_choose(const ReticleConv *conv, int64_t width, int64_t height,
                         ReticleFormat format, bool on_gpu, ReticleConvMethod *method,
                         ReticleError *error)
{
    if (!reticle_conv_check(conv, error) || !pixel_check_format(format, error) ||
        !reticle_image_check_size(width, height, error))
        return false;
    if (!reticle_image_check_size(width, height * conv->n_kernels, error))
        return RETICLE_FAIL_IN(error, "the results of %d kernels together", conv->n_kernels);
    const size_t row_size = strip_row_size(conv, width, format);
    const bool fits = row_size <= conv->memory_budget;
    *method = conv->method;
    if (conv->method == RETICLE_CONV_AUTO)
        *method = fits && im2col_is_faster(conv, width, format, on_gpu) && conv_has_gemm(NULL)
                      ? RETICLE_CONV_IM2COL
                      : RETICLE_CONV_DIRECT;
    if (*method == RETICLE_CONV_IM2COL && !fits)
        return RETICLE_FAIL(
            error, INVALID,
            "memory-budget %zu is too small for method=im2col: one row takes %zu bytes",
            conv->memory_budget, row_size);
    return *method == RETICLE_CONV_DIRECT || on_gpu || conv_has_gemm(error);
}

bool conv_job_init(ConvJob *job, ConvTaps *taps, const ReticleConv *conv, const ReticleImage *in,
                   const ReticleImage *out, bool on_gpu, ReticleError *error)
{
    *job = (ConvJob){.in = *in,
                     .out = *out,
                     .border = conv->border,
                     .n_kernels = conv->n_kernels,
                     .is_double = conv_needs_double(in->format),
                     .taps = taps,
                     .offset = conv->offset};
    if (!reticle_conv_choose(conv, in->width, in->height, in->format, on_gpu, &job->method, error))
        return false;
    if (out->width != in->width || out->height != in->height ||
        (out->format != in->format && out->format != RETICLE_FORMAT_F32))
        return RETICLE_FAIL(error, INVALID,
                            "the output has the input's size, and its format or F32");
    if (!pixel_check_image(in, error) || !pixel_check_image(out, error))
        return false;
    const ReticleFormatInfo *info = reticle_format_info(in->format);
    const ReticleSentinel sentinel = conv->border.sentinel;
    if (sentinel.enabled && info->is_integer &&
        (sentinel.value < info->lowest || sentinel.value > info->highest))
        return RETICLE_FAIL(error, INVALID, "the sentinel is outside the range of %s pixels",
                            info->name);
    job->low = (double)(info->lowest + (sentinel.enabled && sentinel.value == info->lowest));
    job->high = (double)(info->highest - (sentinel.enabled && sentinel.value == info->highest));
    job->budget_rows = (int)min_size(
        conv->memory_budget / strip_row_size(conv, in->width, in->format), (size_t)in->height);
    for (int i = 0; i < conv->n_kernels * RETICLE_CONV_TAPS; i++) {
        if (job->is_double)
            taps->f64[i] = conv->kernels[i] / conv->divisor;
        else
            taps->f32[i] = (float)(conv->kernels[i] / conv->divisor);
    }
    return true;
}

bool reticle_conv_apply(const ReticleConv *conv, const ReticleImage *in, const ReticleImage *out,
                        int n_threads, ReticleError *error)
{
    ConvJob job;
    ConvTaps taps;
    if (!conv_job_init(&job, &taps, conv, in, out, false, error))
        return false;
    if (job.method == RETICLE_CONV_IM2COL)
        return conv_by_gemm(&job, n_threads, error);
    conv_direct(&job, n_threads);
    return true;
}
