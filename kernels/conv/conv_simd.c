/* The row kernels for one instruction set.
 *
 * The small kernel never widens its bytes. A 16-bit lane holds two neighbours, so three loads a row
 * serve the even and the odd results:
 *
 *     load at x - 1:  [a b]     even result = k0 a + k1 b  +  k2 c
 *     load at x:        [b c]    odd result = k0 b + k1 c  +  k2 d
 *     load at x + 1:      [c d]
 */
#include "conv/rows_both.h"
#include "core/simd.h"

typedef int16_t Lanes __attribute__((vector_size(VEC_BYTES)));

static Vec pair(int low, int high)
{
    return vec_set16((uint16_t)((low & 0xff) | (high & 0xff) << 8));
}

static void contract_small(const uint8_t *const rows[3], const ConvSmall *kernel, uint8_t *out, int n)
{
    Vec first[3], even_last[3], odd_last[3];
    const uint8_t *const in[3] = {rows[0], rows[1], rows[2]};
    for (int i = 0; i < 3; i++) {
        first[i] = pair(kernel->taps[i][0], kernel->taps[i][1]);
        even_last[i] = pair(kernel->taps[i][2], 0);
        odd_last[i] = pair(0, kernel->taps[i][2]);
    }
    /* Just under a half, and one more for an odd result, rounds ties to even. */
    const int shift = kernel->shift;
    const Lanes start = (Lanes)vec_set16(kernel->offset),
                nearly_half = (Lanes)vec_set16(shift ? (1 << (shift - 1)) - 1 : 0);
    FOR_OVERLAPPING (n, VEC_BYTES) {
        Lanes even = start, odd = start;
#pragma GCC unroll 3
        for (int i = 0; i < 3; i++) {
            Vec right = vec_load(in[i] + x + 1);
            vec_hold(right);
            even += (Lanes)vec_pair_products(vec_load(in[i] + x - 1), first[i]) +
                    (Lanes)vec_pair_products(right, even_last[i]);
            odd += (Lanes)vec_pair_products(vec_load(in[i] + x), first[i]) +
                   (Lanes)vec_pair_products(right, odd_last[i]);
        }
        if (shift) {
            even = (even + nearly_half + (even >> shift & 1)) >> shift;
            odd = (odd + nearly_half + (odd >> shift & 1)) >> shift;
        }
        vec_store(out + x, vec_zip_saturated((Vec)even, (Vec)odd));
    }
}

void TIER(conv_dsp_init)(ConvDsp *dsp)
{
    *dsp = (ConvDsp){CONV_ROW_KERNELS, contract_small};
}
