/* The row kernels of the maps with NEON. Gradients are computed in 16-bit lanes. */
#include "core/simd.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/maps.h"

static void halve(const uint8_t *top, const uint8_t *bottom, uint8_t *out, int n)
{
    if (n < VEC_16) {
        pm2d_maps_c.halve(top, bottom, out, n);
        return;
    }
    FOR_OVERLAPPING (n, VEC_16) {
        const uint16x8_t sum =
            vpadalq_u8(vpaddlq_u8(vec_load(top + 2 * x)), vec_load(bottom + 2 * x));
        vst1_u8(out + x, vrshrn_n_u16(sum, 2));
    }
}

ALWAYS_INLINE uint8x8_t direction_of(int16x8_t gx, int16x8_t gy, int threshold)
{
    static const uint16_t tangents[7] = PM2D_TANGENTS;
    const int16x8_t ax = vabsq_s16(gx), ay = vabsq_s16(gy);
    const int16x8_t large = vmaxq_s16(ax, ay), small = vminq_s16(ax, ay);
    const int16x8_t weak = vsraq_n_s16(large, vmulq_n_s16(small, 3), 3) < (int16_t)threshold;

    const int16x8_t large16 = large << 4, large32 = large << 5, small32 = small << 5;
    int16x8_t direction = vdupq_n_s16(0);
    for (int k = 0; k < 7; k++) {
        /* The instruction multiplies signed numbers and doubles the product. A tangent above
         * INT16_MAX enters it as tangent - 65536, which adding `large32` makes up for. */
        const int16x8_t product = vqdmulhq_n_s16(large16, (int16_t)tangents[k]);
        direction -= small32 > (tangents[k] > INT16_MAX ? product + large32 : product);
    }
    /* Each reflection subtracts the direction from 2^k - 1, which is an exclusive or. */
    direction ^= ((ay > ax) & 15) ^ ((gx < 0) & 31) ^ ((gy < 0) & 63);
    return vmovn_u16(vbslq_u16(vreinterpretq_u16_s16(weak), vdupq_n_u16(RETICLE_PM2D_NO_EDGE),
                               vreinterpretq_u16_s16(direction)));
}

ALWAYS_INLINE int16x8_t load_difference(const uint8_t *a, const uint8_t *b)
{
    return vreinterpretq_s16_u16(vsubl_u8(vld1_u8(a), vld1_u8(b)));
}

static void orient(const uint8_t *above, const uint8_t *row, const uint8_t *below, uint8_t *out,
                   int n, int threshold)
{
    if (n < VEC_16) {
        pm2d_maps_c.orient(above, row, below, out, n, threshold);
        return;
    }
    FOR_OVERLAPPING (n, VEC_16) {
        const int16x8_t falling = load_difference(below + x + 1, above + x - 1),
                        rising = load_difference(above + x + 1, below + x - 1),
                        across = load_difference(row + x + 1, row + x - 1),
                        down = load_difference(below + x, above + x);
        vst1_u8(out + x, direction_of(falling + rising + across + across,
                                      falling - rising + down + down, threshold));
    }
}

ALWAYS_INLINE void quantise(const uint8_t *directions, void *bits, int n, bool neighbours,
                            bool wide)
{
    static const uint8_t low_bits[2][16] = PM2D_LOW_BITS;
    if (n < VEC_BYTES) {
        pm2d_maps_c.quantise[wide](directions, bits, n, neighbours);
        return;
    }
    const Vec table = vec_load(low_bits[neighbours]);
    FOR_OVERLAPPING (n, VEC_BYTES) {
        const Vec found = vec_load(directions + x);
        /* An index past the table selects 0. */
        const Vec bins = (vrshrq_n_u8(found, 2) & 15) | (found & RETICLE_PM2D_NO_EDGE);
        const uint8x16x2_t bytes = {{vqtbl1q_u8(table, bins), vqtbl1q_u8(table, bins ^ 8)}};
        if (wide)
            vst2q_u8((uint8_t *)bits + 2 * x, bytes);
        else
            vec_store((uint8_t *)bits + x, bytes.val[0] | bytes.val[1]);
    }
}

static void quantise_unsigned(const uint8_t *directions, void *bits, int n, bool neighbours)
{
    quantise(directions, bits, n, neighbours, false);
}

static void quantise_signed(const uint8_t *directions, void *bits, int n, bool neighbours)
{
    quantise(directions, bits, n, neighbours, true);
}

static void density_unsigned(const void *bits, uint8_t *out, int n)
{
    if (n < VEC_BYTES) {
        pm2d_maps_c.density[0](bits, out, n);
        return;
    }
    FOR_OVERLAPPING (n, VEC_BYTES)
        vec_store(out + x, vcntq_u8(vec_load((const uint8_t *)bits + x)));
}

static void density_signed(const void *bits, uint8_t *out, int n)
{
    if (n < VEC_BYTES) {
        pm2d_maps_c.density[1](bits, out, n);
        return;
    }
    FOR_OVERLAPPING (n, VEC_BYTES) {
        const uint8_t *pixels = (const uint8_t *)bits + 2 * x;
        vec_store(out + x,
                  vpaddq_u8(vcntq_u8(vec_load(pixels)), vcntq_u8(vec_load(pixels + VEC_BYTES))));
    }
}

/* The other kernels are element-wise loops, which the compiler vectorises from the reference. */
void pm2d_maps_dsp_init_neon(Pm2dMapsDsp *dsp)
{
    dsp->halve = halve;
    dsp->orient = orient;
    dsp->quantise[0] = quantise_unsigned;
    dsp->quantise[1] = quantise_signed;
    dsp->density[0] = density_unsigned;
    dsp->density[1] = density_signed;
}
