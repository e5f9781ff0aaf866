/* The convolution's row kernels for NEON, AVX2 and AVX-512.
 *
 * The fixed-point kernel never widens its bytes. A 16-bit lane holds two adjacent pixels, so three
 * loads per row give both the even and the odd results:
 *
 *     load at x - 1:  [a b]     even result = k0 a + k1 b  +  k2 c
 *     load at x:        [b c]    odd result = k0 b + k1 c  +  k2 d
 *     load at x + 1:      [c d]
 *
 * The band kernel does the same in 32-bit lanes. Each lane gives four adjacent U8 results, two of
 * U16 or one of F32. The lowest and the highest pixel in each lane of the three loads are all the
 * input that those results need. */
#include <assert.h>
#include <string.h>

#include "conv/conv_dsp.h"
#include "core/simd.h"

#define TEMPLATE_FILE "conv/rows.h"
#include "conv/precisions.h"

typedef int16_t Lanes __attribute__((vector_size(VEC_BYTES)));

static Vec pair(int low, int high)
{
    return vec_set16((uint16_t)((low & 0xff) | (high & 0xff) << 8));
}

/* Computes the first or the last pixel of a row. `inwards` is 1 or -1, the direction of the row's
 * middle. */
static uint8_t fixed_point_border(const uint8_t *const rows[3], const ConvFixedPoint *kernel, int x,
                                  int inwards)
{
    int sum = kernel->offset;
    for (int i = 0; i < 3; i++)
        sum +=
            (kernel->taps[i][1] + kernel->replicate * kernel->taps[i][1 - inwards]) * rows[i][x] +
            kernel->taps[i][1 + inwards] * rows[i][x + inwards];
    if (kernel->shift)
        sum = (sum + (1 << (kernel->shift - 1)) - 1 + (sum >> kernel->shift & 1)) >> kernel->shift;
    return (uint8_t)clamp_int(sum, 0, UINT8_MAX);
}

static void convolve_fixed_point(const uint8_t *const rows[3], const ConvFixedPoint *kernel,
                                 uint8_t *out, int width)
{
    assert(width >= CONV_MIN_VECTOR_WIDTH);
    Vec first[3], even_last[3], odd_last[3];
    const uint8_t *const in[3] = {rows[0] + 1, rows[1] + 1, rows[2] + 1};
    for (int i = 0; i < 3; i++) {
        first[i] = pair(kernel->taps[i][0], kernel->taps[i][1]);
        even_last[i] = pair(kernel->taps[i][2], 0);
        odd_last[i] = pair(0, kernel->taps[i][2]);
    }
    /* Adding just under a half, and one more if the result is odd, rounds ties to even. */
    const int shift = kernel->shift;
    const Lanes start = (Lanes)vec_set16(kernel->offset),
                nearly_half = (Lanes)vec_set16(shift ? (1 << (shift - 1)) - 1 : 0);
    FOR_OVERLAPPING (width - 2, VEC_BYTES) {
        Lanes even = start, odd = start;
        UNROLLED
        for (int i = 0; i < 3; i++) {
            Vec right = vec_load(in[i] + x + 1);
            vec_keep_in_register(right);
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
    out[0] = fixed_point_border(rows, kernel, 0, 1);
    out[width - 1] = fixed_point_border(rows, kernel, width - 1, -1);
}

/* The vectors of sums that a row of integer results computes side by side. Fewer would leave the
 * multipliers waiting for each other's results. */
#define MAX_SUMS 4

typedef struct {
    VecF taps[RETICLE_CONV_TAPS], offset;
    Vec high; /* the largest U16 result */
} BandKernel;

/* On AVX2, hides the address from the compiler, which then loads each tap where it is used. Keeping
 * the taps in registers would push the sums out of theirs. */
ALWAYS_INLINE const BandKernel *reloaded(const BandKernel *kernel)
{
    if (VEC_BYTES == 32)
        __asm__ volatile("" : "+r"(kernel));
    return kernel;
}

/* Loads pixel `x + column` and every `per_lane`-th pixel after it, as floats. */
ALWAYS_INLINE VecF load_floats(ReticleFormat format, int per_lane, const void *row, ptrdiff_t x,
                               int column)
{
    if (per_lane == 1 && format == RETICLE_FORMAT_U8)
        return vec_loadf_from8((const uint8_t *)row + x + column);
    if (per_lane == 1 && format == RETICLE_FORMAT_U16)
        return vec_loadf_from16((const UnalignedU16 *)row + x + column);
    if (per_lane == 1)
        return (VecF)vec_load((const UnalignedF32 *)row + x + column);
    const int back = column < 3 ? 0 : per_lane - 1;
    const Vec lanes = vec_load((const uint8_t *)row + (x + column - back) * (4 / per_lane));
    return back ? vec_highest_itemf(lanes, 32 / per_lane) : vec_lowest_itemf(lanes, 32 / per_lane);
}

/* Adds a row of pixels, times one row of the kernel, to the sums of a result row. */
ALWAYS_INLINE void add_row(int per_lane, int n_sums, const VecF *pixels, const VecF *taps,
                           VecF *sums)
{
    UNROLLED
    for (int i = 0; i < 3; i++) {
        UNROLLED
        for (int k = 0; k < n_sums; k++)
            sums[k] = vec_mul_addf(taps[i], pixels[k + k / per_lane * 2 + i], sums[k]);
    }
    if (n_sums == 1)
        return;
    UNROLLED
    for (int k = 0; k < n_sums; k++)
        vec_keep_in_register(sums[k]);
}

/* Rounds and stores the sums of one vector of results. */
ALWAYS_INLINE void store_sums(int per_lane, uint8_t *row, ptrdiff_t x, const VecF *sums, Vec high)
{
    const Vec results = per_lane > 1 ? vec_join_itemsf(sums, per_lane) : (Vec)sums[0];
    vec_store(row + x * (4 / per_lane), per_lane == 2 ? vec_min16(results, high) : results);
}

/* Computes the first or the last pixel of each row of a band. */
ALWAYS_INLINE void band_border(ReticleFormat from, ReticleFormat to, const ConvJob *job,
                               const void *const *in, const float *taps, uint8_t *out, int x,
                               int inwards)
{
    float patches[3 * (CONV_BAND_ROWS + 2)];
    UNROLLED
    for (int row = 0; row < CONV_BAND_ROWS + 2; row++) {
        float *pixels = &patches[3 * row + 1];
        WITH_FORMAT(from, *pixels = (float)((const Pixel *)in[row])[x],
                    pixels[inwards] = (float)((const Pixel *)in[row])[x + inwards])
        pixels[-inwards] = job->border.replicate ? *pixels : 0;
    }
    const ConvRounding_f32 how = conv_rounding_f32(job, false);
    for (ptrdiff_t row = 0; row < CONV_BAND_ROWS; row++)
        conv_store_f32(how, to, out + row * job->out.stride, x,
                       conv_weighted_sum_f32(patches + 3 * row, taps, (float)job->offset), false);
}

ALWAYS_INLINE bool compute_band(ReticleFormat from, ReticleFormat to, const ConvJob *job,
                                const void *const *rows, int kernel, int y)
{
    const void *in[CONV_BAND_ROWS + 2];
    memcpy(in, rows, sizeof in);
    uint8_t *out = conv_out_row(job, kernel, y);
    const ptrdiff_t stride = job->out.stride, width = job->in.width;
    BandKernel constants;
    constants.offset = vec_setf((float)job->offset);
    constants.high = vec_set16(to == RETICLE_FORMAT_U16 ? (uint16_t)job->high : 0);
    VecF total = vec_setf(0);
    const float *own_taps = (const float *)job->taps + (ptrdiff_t)kernel * RETICLE_CONV_TAPS;
    bool has_zero = false;
    for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
        constants.taps[i] = vec_setf(own_taps[i]);
        has_zero |= own_taps[i] == 0;
    }
    int per_lane = 1;
    if (to == RETICLE_FORMAT_U8)
        per_lane = 4;
    else if (to == RETICLE_FORMAT_U16)
        per_lane = 2;
    const int n_sums = per_lane > 1 ? MAX_SUMS : 1, n_vectors = n_sums / per_lane;
    const ptrdiff_t step = (ptrdiff_t)VEC_32 * per_lane;
    FOR_OVERLAPPING (width - 2, step * n_vectors) {
        VecF sums[CONV_BAND_ROWS][MAX_SUMS], pixels[2 * MAX_SUMS];
        /* Each input row finishes one result row before it starts another. So only two rows of sums
         * are live, and those fit AVX2's 16 registers. */
        UNROLLED
        for (int row = 0; row < CONV_BAND_ROWS + 2; row++) {
            const BandKernel *own = n_sums > 1 ? reloaded(&constants) : &constants;
            UNROLLED
            for (int i = 0; i < n_vectors * (per_lane + 2); i++) {
                pixels[i] = load_floats(from, per_lane, in[row], x + i / (per_lane + 2) * step,
                                        i % (per_lane + 2));
                vec_keep_in_register(pixels[i]);
            }
            if (row >= 2) {
                add_row(per_lane, n_sums, pixels, own->taps + 6, sums[row - 2]);
                if (from == RETICLE_FORMAT_F32)
                    total += sums[row - 2][0];
                for (ptrdiff_t i = 0; i < n_vectors; i++)
                    store_sums(per_lane, out + (row - 2) * stride, x + 1 + i * step,
                               &sums[row - 2][i * per_lane], own->high);
            }
            if (row >= 1 && row <= CONV_BAND_ROWS)
                add_row(per_lane, n_sums, pixels, own->taps + 3, sums[row - 1]);
            if (row < CONV_BAND_ROWS) {
                for (int i = 0; i < n_sums; i++)
                    sums[row][i] = own->offset;
                add_row(per_lane, n_sums, pixels, own->taps, sums[row]);
            }
        }
    }
    band_border(from, to, job, in, own_taps, out, 0, 1);
    band_border(from, to, job, in, own_taps, out, (int)width - 1, -1);
    bool has_nan = false;
    for (int lane = 0; lane < VEC_32; lane++)
        has_nan |= isnan(total[lane]) != 0;
    return !(has_zero && has_nan);
}

static bool convolve_band(const ConvJob *job, const void *const rows[CONV_BAND_ROWS + 2],
                          int kernel, int y)
{
    assert(job->in.width >= CONV_MIN_VECTOR_WIDTH && y + CONV_BAND_ROWS <= job->in.height);
#define BAND(from, to)                                                                     \
    if (job->in.format == RETICLE_FORMAT_##from && job->out.format == RETICLE_FORMAT_##to) \
    return compute_band(RETICLE_FORMAT_##from, RETICLE_FORMAT_##to, job, rows, kernel, y)
    BAND(U8, U8);
    BAND(U8, F32);
    BAND(U16, U16);
    BAND(U16, F32);
    BAND(F32, F32);
    return false;
}

void TIER(conv_dsp_init)(ConvDsp *dsp)
{
    *dsp = (ConvDsp){CONV_ROW_KERNELS, .convolve_fixed_point = convolve_fixed_point,
                     .convolve_band = convolve_band};
}
