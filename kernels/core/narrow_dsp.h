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

typedef struct {
    /* Widens `range` to the extremes that both a[x] and b[x] reach. */
    NarrowRange (*range)(const LooseU16 *a, const LooseU16 *b, int n, NarrowRange range);
    void (*narrow)(const LooseU16 *in, uint8_t *out, int n, Narrowing how);
} NarrowDsp;

/* The reference, which also takes rows that are shorter than a vector. */
extern const NarrowDsp narrow_dsp_c;
extern const NarrowDsp narrow_dsp_neon, narrow_dsp_avx2, narrow_dsp_avx512;
