/* From 16 to 8 bits, in 16-bit lanes throughout. */
#include "core/narrow_dsp.h"
#include "core/simd.h"

static NarrowRange range_row(const LooseU16 *a, const LooseU16 *b, int n, NarrowRange range)
{
    if (n < VEC_16)
        return narrow_dsp_c.range(a, b, n, range);
    Vec least = vec_set16(range.least), most = vec_set16(range.most);
    FOR_OVERLAPPING (n, VEC_16) {
        const Vec first = vec_load(a + x), second = vec_load(b + x);
        least = vec_min16(least, vec_max16(first, second));
        most = vec_max16(most, vec_min16(first, second));
    }
    uint16_t lanes[2][VEC_16];
    vec_store(lanes[0], least);
    vec_store(lanes[1], most);
    for (int lane = 0; lane < VEC_16; lane++)
        range = (NarrowRange){(uint16_t)min_int(range.least, lanes[0][lane]),
                              (uint16_t)max_int(range.most, lanes[1][lane])};
    return range;
}

static void narrow_row(const LooseU16 *in, uint8_t *out, int n, Narrowing how)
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
