/* The row kernels of reticle_convert_to_8bit(). */
#pragma once

#include "core/util.h"

typedef struct {
    uint16_t least, most;
} NarrowRange;

/* out = (min(in - low, span) + half_level) * factor >> 16, where nothing goes below 0 or past 16
 * bits. A factor of 0 stands for 65536. */
typedef struct {
    uint16_t low, span, half_level, factor;
} Narrowing;

RETICLE_INLINE Narrowing narrowing_for(NarrowRange range)
{
    const int low = min_int(range.least, range.most),
              span = max_int(max_int(range.least, range.most) - low, UINT8_MAX);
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
    /* Widens `range` to the extremes that both a[x] and b[x] reach. */
    NarrowRange (*range)(const LooseU16 *a, const LooseU16 *b, int n, NarrowRange range);
    void (*narrow)(const LooseU16 *in, uint8_t *out, int n, Narrowing how);
} NarrowDsp;

/* The reference, which also takes rows that are shorter than a vector. */
extern const NarrowDsp narrow_dsp_c;
extern const NarrowDsp narrow_dsp_neon, narrow_dsp_avx2, narrow_dsp_avx512;
