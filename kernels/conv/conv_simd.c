/* The row kernels for one instruction set.
 *
 * The small kernel never widens its bytes. A 16-bit lane holds two neighbours, so three loads a row
 * serve the even and the odd results:
 *
 *     load at x - 1:  [a b]     even result = k0 a + k1 b  +  k2 c
 *     load at x:        [b c]    odd result = k0 b + k1 c  +  k2 d
 *     load at x + 1:      [c d]
 */
#include <string.h>

#include "conv/conv_dsp.h"
#include "core/simd.h"

#define WORK_FILE "conv/rows.h"
#include "conv/precisions.h"

typedef int16_t Lanes __attribute__((vector_size(VEC_BYTES)));

static Vec pair(int low, int high)
{
    return vec_set16((uint16_t)((low & 0xff) | (high & 0xff) << 8));
}

static void contract_small(const uint8_t *const rows[3], const ConvSmall *kernel, uint8_t *out,
                           int width)
{
    Vec first[3], even_last[3], odd_last[3];
    const uint8_t *const in[3] = {rows[0] + 1, rows[1] + 1, rows[2] + 1};
    for (int i = 0; i < 3; i++) {
        first[i] = pair(kernel->taps[i][0], kernel->taps[i][1]);
        even_last[i] = pair(kernel->taps[i][2], 0);
        odd_last[i] = pair(0, kernel->taps[i][2]);
    }
    /* Just under a half, and one more for an odd result, rounds ties to even. */
    const int shift = kernel->shift;
    const Lanes start = (Lanes)vec_set16(kernel->offset),
                nearly_half = (Lanes)vec_set16(shift ? (1 << (shift - 1)) - 1 : 0);
    FOR_OVERLAPPING (width - 2, VEC_BYTES) {
        Lanes even = start, odd = start;
        UNROLLED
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
        vec_store(out + 1 + x, vec_zip_saturated((Vec)even, (Vec)odd));
    }
}

ALWAYS_INLINE VecF load_floats(ReticleFormat format, const void *row, ptrdiff_t x)
{
    return format == RETICLE_FORMAT_U8    ? vec_loadf_from8((const uint8_t *)row + x)
           : format == RETICLE_FORMAT_U16 ? vec_loadf_from16((const LooseU16 *)row + x)
                                          : (VecF)vec_load((const LooseF32 *)row + x);
}

ALWAYS_INLINE void store_floats(ReticleFormat format, void *row, ptrdiff_t x, VecF sums, VecF high)
{
    if (format == RETICLE_FORMAT_U8)
        vec_storef_as8((uint8_t *)row + x, vec_minf(sums, high));
    else if (format == RETICLE_FORMAT_U16)
        vec_storef_as16((LooseU16 *)row + x, vec_minf(sums, high));
    else
        vec_store((LooseF32 *)row + x, (Vec)sums);
}

/* Each pixel that is loaded serves up to three results. */
ALWAYS_INLINE bool band_as(ReticleFormat from, ReticleFormat to, const ConvJob *job,
                           const void *const *rows, int kernel, int y)
{
    const void *in[CONV_BAND_ROWS + 2];
    memcpy(in, rows, sizeof in);
    uint8_t *out = conv_out_row(job, kernel, y);
    const ptrdiff_t stride = job->out.stride, width = job->in.width;
    const VecF offset = vec_setf((float)job->offset), high = vec_setf((float)job->high);
    VecF taps[RETICLE_CONV_TAPS], total = vec_setf(0);
    bool has_zero = false;
    for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
        const float tap = ((const float *)job->taps)[kernel * RETICLE_CONV_TAPS + i];
        taps[i] = vec_setf(tap);
        has_zero |= tap == 0;
    }
    FOR_OVERLAPPING (width - 2, VEC_32) {
        VecF sums[CONV_BAND_ROWS];
        UNROLLED
        for (int row = 0; row < CONV_BAND_ROWS + 2; row++) {
            if (row < CONV_BAND_ROWS)
                sums[row] = offset;
            UNROLLED
            for (int column = 0; column < 3; column++) {
                VecF pixels = load_floats(from, in[row], x + column);
                vec_hold(pixels);
                UNROLLED
                for (int tap_row = 0; tap_row < 3; tap_row++)
                    if (row >= tap_row && row - tap_row < CONV_BAND_ROWS)
                        sums[row - tap_row] =
                            vec_mul_addf(taps[3 * tap_row + column], pixels, sums[row - tap_row]);
            }
            if (row >= 2)
                store_floats(to, out + (row - 2) * stride, x + 1, sums[row - 2], high);
            if (row >= 2 && from == RETICLE_FORMAT_F32)
                total += sums[row - 2];
        }
    }
    bool has_nan = false;
    for (int lane = 0; lane < VEC_32; lane++)
        has_nan |= isnan(total[lane]) != 0;
    return !(has_zero && has_nan);
}

static bool contract_band(const ConvJob *job, const void *const rows[CONV_BAND_ROWS + 2],
                          int kernel, int y)
{
#define BAND(from, to)                                                                     \
    if (job->in.format == RETICLE_FORMAT_##from && job->out.format == RETICLE_FORMAT_##to) \
    return band_as(RETICLE_FORMAT_##from, RETICLE_FORMAT_##to, job, rows, kernel, y)
    BAND(U8, U8);
    BAND(U8, F32);
    BAND(U16, U16);
    BAND(U16, F32);
    BAND(F32, F32);
    return false;
}

void TIER(conv_dsp_init)(ConvDsp *dsp)
{
    *dsp = (ConvDsp){CONV_ROW_KERNELS, .contract_small = contract_small,
                     .contract_band = contract_band};
}
