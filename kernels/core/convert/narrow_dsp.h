/* The row kernels of reticle_convert_to_8bit(), which narrows U16 pixels to U8. The CUDA kernels
 * use the same definitions. */
#pragma once

#include "core/util.h"

typedef struct {
    uint16_t min, max;
} NarrowRange;

/* The linear map from 16 to 8 bits, in 16-bit fixed point:
 *
 *     out = (clamp(in - low, 0, span) + half_level) * factor >> 16
 *
 * `half_level` rounds to nearest, and the sum never exceeds 16 bits. A factor of 0 stands for
 * 65536. */
typedef struct {
    uint16_t low, span, half_level, factor;
} Narrowing;

/* Returns the map that takes `range` onto 0 to 255. A range of under 255 levels is only shifted. */
RETICLE_INLINE Narrowing narrowing_for(NarrowRange range)
{
    const int low = min_int(range.min, range.max),
              span = max_int(max_int(range.min, range.max) - low, UINT8_MAX);
    const int factor = (UINT8_MAX << 16) / span, half_level = (1 << 15) / factor;
    return (Narrowing){(uint16_t)low, (uint16_t)min_int(span, UINT16_MAX - half_level),
                       (uint16_t)half_level, (uint16_t)factor};
}

RETICLE_INLINE uint32_t narrowing_factor(Narrowing how)
{
    return how.factor ? how.factor : 1 << 16;
}

RETICLE_INLINE float narrowing_gain(Narrowing how)
{
    return (float)narrowing_factor(how) / (1 << 16);
}

RETICLE_INLINE uint8_t narrow_pixel(int in, Narrowing how)
{
    return (uint8_t)((uint32_t)(clamp_int(in - how.low, 0, how.span) + how.half_level) *
                         narrowing_factor(how) >>
                     16);
}

typedef struct {
    /* Widens `range` to the extremes that both a[x] and b[x] reach. With `b` one pixel to the right
     * of `a`, an isolated outlier has no effect. */
    NarrowRange (*range)(const UnalignedU16 *a, const UnalignedU16 *b, int n, NarrowRange range);
    void (*narrow)(const UnalignedU16 *in, uint8_t *out, int n, Narrowing how);
} NarrowDsp;

/* The C reference also handles rows that are shorter than a vector. */
extern const NarrowDsp narrow_dsp_c;
extern const NarrowDsp narrow_dsp_neon, narrow_dsp_avx2, narrow_dsp_avx512;
