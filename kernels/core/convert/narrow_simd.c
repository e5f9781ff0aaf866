/* The vector kernels that narrow U16 pixels to U8. A vector holds VEC_16 adjacent pixels, and all
 * arithmetic stays in those 16-bit lanes until the store. */
#include "core/convert/narrow_dsp.h"
#include "core/simd.h"

static NarrowRange range_row(const UnalignedU16 *a, const UnalignedU16 *b, int n, NarrowRange range)
{
    if (n < VEC_16)
        return narrow_dsp_c.range(a, b, n, range);
    Vec min = vec_set16(range.min), max = vec_set16(range.max);
    FOR_OVERLAPPING (n, VEC_16) {
        const Vec first = vec_load(a + x), second = vec_load(b + x);
        min = vec_min16(min, vec_max16(first, second));
        max = vec_max16(max, vec_min16(first, second));
    }
    uint16_t lanes[2][VEC_16];
    vec_store(lanes[0], min);
    vec_store(lanes[1], max);
    for (int lane = 0; lane < VEC_16; lane++)
        range = (NarrowRange){(uint16_t)min_int(range.min, lanes[0][lane]),
                              (uint16_t)max_int(range.max, lanes[1][lane])};
    return range;
}

static void narrow_row(const UnalignedU16 *in, uint8_t *out, int n, Narrowing how)
{
    if (n < VEC_16) {
        narrow_dsp_c.narrow(in, out, n, how);
        return;
    }
    FOR_OVERLAPPING (n, VEC_16) {
        const Vec level =
            vec_add16(vec_min16(vec_saturated_sub16(vec_load(in + x), vec_set16(how.low)),
                                vec_set16(how.span)),
                      vec_set16(how.half_level));
        vec_store_half(
            out + x,
            vec_narrow16to8(how.factor ? vec_high_product16(level, vec_set16(how.factor)) : level));
    }
}

const NarrowDsp TIER(narrow_dsp) = {range_row, narrow_row};
