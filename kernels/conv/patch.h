/* The reference: defines a pixel's patch and its result, for both methods and both back ends. job.h
 * includes this file once per precision. */

/* Gathers the patch of pixel (x, y), and returns whether that pixel is the sentinel. With `inside`,
 * the caller guarantees that the pixel is not on the frame's border. */
ALWAYS_INLINE bool REAL(conv_patch)(const ReticleImage *in, ReticleFormat format,
                                    ReticleConvBorder border, int x, int y, bool inside,
                                    Real *patch)
{
    const Real sentinel = (Real)border.sentinel.value,
               centre = (Real)pixel_read(format, reticle_image_row(in, y), x);
    UNROLLED
    for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
        const int right = x + i % 3 - 1, down = y + i / 3 - 1,
                  column = inside ? right : clamp_int(right, 0, in->width - 1),
                  row = inside ? down : clamp_int(down, 0, in->height - 1);
        const bool has_value = border.replicate || (column == right && row == down);
        const Real value = (Real)pixel_read(format, reticle_image_row(in, row), column);
        const Real reading = border.sentinel.enabled && value == sentinel ? centre : value;
        patch[i] = has_value ? reading : 0;
    }
    return border.sentinel.enabled && centre == sentinel;
}

ALWAYS_INLINE Real REAL(conv_weighted_sum)(const Real *patch, const Real *taps, Real offset)
{
    Real sum = offset;
    for (int i = 0; i < RETICLE_CONV_TAPS; i++)
        sum = REAL_MATH(mul_add)(taps[i], taps[i] != 0 ? patch[i] : 0, sum);
    return sum;
}

/* The values that turn a sum into a pixel. They are passed by value, so that loops keep them in
 * registers. */
typedef struct {
    Real low, high, sentinel;
    bool has_sentinel;
} REAL(ConvRounding);

ALWAYS_INLINE REAL(ConvRounding) REAL(conv_rounding)(const ConvJob *job, bool has_sentinel)
{
    return (REAL(ConvRounding)){(Real)job->low, (Real)job->high, (Real)job->border.sentinel.value,
                                has_sentinel};
}

ALWAYS_INLINE void REAL(conv_store)(REAL(ConvRounding) how, ReticleFormat format, void *row,
                                    ptrdiff_t x, Real sum, bool is_sentinel)
{
    if (format == RETICLE_FORMAT_F32 || format == RETICLE_FORMAT_F64) {
        WITH_FORMAT(format, ((Pixel *)row)[x] = (Pixel)(is_sentinel ? (Real)NAN : sum))
        return;
    }
    sum = sum > how.low ? sum : how.low;
    sum = REAL_MATH(rint)(sum < how.high ? sum : how.high);
    if (how.has_sentinel) {
        const Real valid = sum == how.sentinel ? sum + 1 : sum;
        sum = is_sentinel ? how.sentinel : valid;
    }
    /* AVX2 converts floating point only to signed integers, so a U32 result is offset by 2^31 for
     * the conversion. */
    const uint32_t bits = format == RETICLE_FORMAT_U32
                              ? (uint32_t)(int32_t)(sum - (Real)0x1p31) ^ 1U << 31
                              : (uint32_t)(int32_t)sum;
    WITH_FORMAT(format, ((Pixel *)row)[x] = (Pixel)bits)
}

/* Computes and stores one pixel of every kernel's result. */
RETICLE_INLINE void REAL(conv_pixel)(const ConvJob *job, int x, int y)
{
    Real patch[RETICLE_CONV_TAPS];
    bool is_sentinel = false;
    WITH_FORMAT(job->in.format,
                is_sentinel = REAL(conv_patch)(&job->in, FORMAT, job->border, x, y, false, patch))
    for (int k = 0; k < job->n_kernels; k++) {
        const Real *taps = (const Real *)job->taps + (ptrdiff_t)k * RETICLE_CONV_TAPS;
        REAL(conv_store)
        (REAL(conv_rounding)(job, job->border.sentinel.enabled), job->out.format,
         conv_out_row(job, k, y), x, REAL(conv_weighted_sum)(patch, taps, (Real)job->offset),
         is_sentinel);
    }
}

/* A matrix multiplication lets a NaN under a tap of 0 through. If `product` is NaN, recomputes it
 * by the reference. */
ALWAYS_INLINE Real REAL(conv_repair_nan)(const ConvJob *job, Real product, const Real *patch,
                                         int kernel)
{
    return isnan(product)
               ? REAL(conv_weighted_sum)(
                     patch, (const Real *)job->taps + (ptrdiff_t)kernel * RETICLE_CONV_TAPS, 0)
               : product;
}
