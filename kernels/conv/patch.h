/* The definition of a pixel's patch and of its result, for both methods and both back ends. job.h
 * includes it once for each precision. */

/* Returns whether the pixel itself is the sentinel. `inside` promises that it is not at the border.
 */
ALWAYS_INLINE bool WORK(conv_patch)(const ReticleImage *in, ReticleFormat format,
                                    ReticleConvBorder border, int x, int y, bool inside,
                                    Work *patch)
{
    const Work sentinel = (Work)border.sentinel.value,
               centre = (Work)pixel_read(format, reticle_image_row(in, y), x);
    UNROLLED
    for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
        const int right = x + i % 3 - 1, down = y + i / 3 - 1,
                  column = inside ? right : clamp_int(right, 0, in->width - 1),
                  row = inside ? down : clamp_int(down, 0, in->height - 1);
        const bool counts = border.replicate || (column == right && row == down);
        const Work value = (Work)pixel_read(format, reticle_image_row(in, row), column);
        patch[i] = !counts ? 0 : border.sentinel.enabled && value == sentinel ? centre : value;
    }
    return border.sentinel.enabled && centre == sentinel;
}

ALWAYS_INLINE Work WORK(conv_contract)(const Work *patch, const Work *taps, Work offset)
{
    Work sum = offset;
    for (int i = 0; i < RETICLE_CONV_TAPS; i++)
        sum = WORK_MATH(mul_add)(taps[i], taps[i] != 0 ? patch[i] : 0, sum);
    return sum;
}

/* How a sum becomes a pixel. Loops keep it in registers. */
typedef struct {
    Work low, high, sentinel;
    bool minds_sentinel;
} WORK(ConvRounding);

ALWAYS_INLINE WORK(ConvRounding) WORK(conv_rounding)(const ConvJob *job, bool minds_sentinel)
{
    return (WORK(ConvRounding)){(Work)job->low, (Work)job->high, (Work)job->border.sentinel.value,
                                minds_sentinel};
}

ALWAYS_INLINE void WORK(conv_store)(WORK(ConvRounding) how, ReticleFormat format, void *row,
                                    ptrdiff_t x, Work sum, bool is_sentinel)
{
    if (format == RETICLE_FORMAT_F32 || format == RETICLE_FORMAT_F64) {
        WITH_FORMAT(format, ((Pixel *)row)[x] = (Pixel)(is_sentinel ? (Work)NAN : sum))
        return;
    }
    sum = sum > how.low ? sum : how.low;
    sum = WORK_MATH(rint)(sum < how.high ? sum : how.high);
    if (how.minds_sentinel)
        sum = is_sentinel ? how.sentinel : sum == how.sentinel ? sum + 1 : sum;
    /* Vectors convert to signed numbers only. */
    const uint32_t bits = format == RETICLE_FORMAT_U32
                              ? (uint32_t)(int32_t)(sum - (Work)0x1p31) ^ 1U << 31
                              : (uint32_t)(int32_t)sum;
    WITH_FORMAT(format, ((Pixel *)row)[x] = (Pixel)bits)
}

/* All results of one pixel. */
RETICLE_INLINE void WORK(conv_pixel)(const ConvJob *job, int x, int y)
{
    Work patch[RETICLE_CONV_TAPS];
    bool is_sentinel = false;
    WITH_FORMAT(job->in.format,
                is_sentinel = WORK(conv_patch)(&job->in, FORMAT, job->border, x, y, false, patch))
    for (int k = 0; k < job->n_kernels; k++) {
        const Work *taps = (const Work *)job->taps + (ptrdiff_t)k * RETICLE_CONV_TAPS;
        WORK(conv_store)
        (WORK(conv_rounding)(job, job->border.sentinel.enabled), job->out.format,
         conv_out_row(job, k, y), x, WORK(conv_contract)(patch, taps, (Work)job->offset),
         is_sentinel);
    }
}

/* Takes a gemm's product for one result. A NaN there may have come in under a tap of 0. */
ALWAYS_INLINE Work WORK(conv_mend)(const ConvJob *job, Work product, const Work *patch, int kernel)
{
    return isnan(product)
               ? WORK(conv_contract)(
                     patch, (const Work *)job->taps + (ptrdiff_t)kernel * RETICLE_CONV_TAPS, 0)
               : product;
}
