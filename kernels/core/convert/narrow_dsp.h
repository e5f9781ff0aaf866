/* The row kernels of reticle_convert_to_8bit(), which narrows U16 pixels to U8. The CUDA kernels
 * use the same definitions. */
#pragma once

#include "core/image.h"
#include "core/util.h"

typedef struct {
    uint16_t min, max;
} NarrowRange;

/* A linear map from 16 to 8 bits, in 16-bit fixed point:
 *
 *     out = (clamp(in - low, 0, span) + half_level) * factor >> 16
 *
 * `half_level` rounds to nearest, and the sum never exceeds 16 bits. A factor of 0 stands for
 * 65536. */
typedef struct {
    uint16_t low, span, half_level, factor;
} Narrowing;

/* A frame's map is the sum of its pieces. The first is that of the ordinary values. */
typedef struct {
    int n_pieces;
    Narrowing pieces[3];
} NarrowCurve;

/* Returns the map that takes `range` onto 0 to `top`. A narrower range is only shifted. */
RETICLE_INLINE Narrowing narrowing_for(NarrowRange range, int top)
{
    const int low = min_int(range.min, range.max),
              span = max_int(max_int(range.min, range.max) - low, top);
    const int factor = (top << 16) / span, half_level = (1 << 15) / factor;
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

RETICLE_INLINE uint8_t narrow_pixel(int in, const NarrowCurve *curve)
{
    uint32_t out = 0;
    for (int i = 0; i < curve->n_pieces; i++) {
        const Narrowing how = curve->pieces[i];
        out += (uint32_t)(clamp_int(in - how.low, 0, how.span) + how.half_level) *
                   narrowing_factor(how) >>
               16;
    }
    return (uint8_t)out;
}

/* Returns the extremes that both a pixel of `tile` and the one `next` pixels to its right reach, in
 * every second row. With `next` at 1, an isolated outlier has no effect. */
RETICLE_INLINE NarrowRange narrow_tile_range(const ReticleImage *frame, ReticleRect tile, int next)
{
    int min = UINT16_MAX, max = 0;
    for (int y = 0; y < tile.height; y += 2) {
        const UnalignedU16 *row =
            (const UnalignedU16 *)reticle_image_row(frame, tile.y + y) + tile.x;
        for (int x = 0; x < tile.width; x++) {
            min = min_int(min, max_int(row[x], row[x + next]));
            max = max_int(max, min_int(row[x], row[x + next]));
        }
    }
    return RETICLE_VALUE(NarrowRange, (uint16_t)min, (uint16_t)max);
}

typedef struct {
    NarrowRange (*range)(const ReticleImage *frame, ReticleRect tile, int next);
    void (*narrow)(const UnalignedU16 *in, uint8_t *out, int n, NarrowCurve curve);
} NarrowDsp;

/* The C reference also handles rows that are shorter than a vector. */
extern const NarrowDsp narrow_dsp_c;
extern const NarrowDsp narrow_dsp_neon, narrow_dsp_avx2, narrow_dsp_avx512;
