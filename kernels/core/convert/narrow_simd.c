/* The vector kernels that narrow U16 pixels to U8. A vector holds VEC_16 adjacent pixels, and all
 * arithmetic stays in those 16-bit lanes until the store. */
#include "core/convert/narrow_dsp.h"
#include "core/simd.h"

static NarrowRange tile_range(const ReticleImage *frame, ReticleRect tile, int next)
{
    if (tile.width < VEC_16)
        return narrow_tile_range(frame, tile, next);
    Vec min = vec_set16(UINT16_MAX), max = vec_zero();
    for (int y = 0; y < tile.height; y += 2) {
        const UnalignedU16 *row =
            (const UnalignedU16 *)reticle_image_row(frame, tile.y + y) + tile.x;
        FOR_OVERLAPPING (tile.width, VEC_16) {
            const Vec first = vec_load(row + x), second = vec_load(row + x + next);
            min = vec_min16(min, vec_max16(first, second));
            max = vec_max16(max, vec_min16(first, second));
        }
    }
    uint16_t lanes[2][VEC_16];
    vec_store(lanes[0], min);
    vec_store(lanes[1], max);
    int lowest = UINT16_MAX, highest = 0;
    for (int lane = 0; lane < VEC_16; lane++) {
        lowest = min_int(lowest, lanes[0][lane]);
        highest = max_int(highest, lanes[1][lane]);
    }
    return (NarrowRange){(uint16_t)lowest, (uint16_t)highest};
}

ALWAYS_INLINE Vec narrow_piece(Vec in, Narrowing how)
{
    const Vec level =
        vec_add16(vec_min16(vec_saturated_sub16(in, vec_set16(how.low)), vec_set16(how.span)),
                  vec_set16(how.half_level));
    return how.factor ? vec_high_product16(level, vec_set16(how.factor)) : level;
}

ALWAYS_INLINE void narrow_pieces(const UnalignedU16 *in, uint8_t *out, int n, NarrowCurve curve,
                                 int n_pieces)
{
    FOR_OVERLAPPING (n, VEC_16) {
        Vec sum = narrow_piece(vec_load(in + x), curve.pieces[0]);
        for (int i = 1; i < n_pieces; i++)
            sum = vec_add16(sum, narrow_piece(vec_load(in + x), curve.pieces[i]));
        vec_store_half(out + x, vec_narrow16to8(sum));
    }
}

static void narrow_row(const UnalignedU16 *in, uint8_t *out, int n, NarrowCurve curve)
{
    if (n < VEC_16)
        narrow_dsp_c.narrow(in, out, n, curve);
    else if (curve.n_pieces == 1)
        narrow_pieces(in, out, n, curve, 1);
    else if (curve.n_pieces == 2)
        narrow_pieces(in, out, n, curve, 2);
    else
        narrow_pieces(in, out, n, curve, 3);
}

const NarrowDsp TIER(narrow_dsp) = {tile_range, narrow_row};
