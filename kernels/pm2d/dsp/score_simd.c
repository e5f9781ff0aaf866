/* Bit-sliced scoring, in the layout that score/sliced.h describes. Each byte of a vector counts
 * eight positions, and a feature costs one load and two or three logic operations. */
#include <assert.h>
#include <string.h>

#include "core/simd.h"
#include "pm2d/dsp/pm2d_dsp.h"

ALWAYS_INLINE void slice_vector(const void *const rows[8], size_t x, uint8_t *planes,
                                size_t plane_size, bool wide)
{
    Vec v[16];
    for (int strip = 0; strip < 8; strip++) {
        v[strip] = v[8 + strip] = vec_zero();
        if (rows[strip] && wide)
            vec_load_unzipped((const uint8_t *)rows[strip] + 2 * x, &v[strip], &v[8 + strip]);
        else if (rows[strip])
            v[strip] = vec_load((const uint8_t *)rows[strip] + x);
    }
    vec_transpose_bits(v);
    if (wide)
        vec_transpose_bits(v + 8);
    for (size_t bin = 0; bin < (wide ? 16U : 8U); bin++)
        vec_store(planes + bin * plane_size + x, v[bin]);
}

ALWAYS_INLINE void slice(const void *const rows[8], uint8_t *planes, size_t plane_size, size_t n,
                         bool wide)
{
    if (n >= VEC_BYTES) {
        for (size_t x = 0; x < n; x += VEC_BYTES)
            slice_vector(rows, min_size(x, n - VEC_BYTES), planes, plane_size, wide);
        return;
    }
    uint8_t in[8][2 * VEC_BYTES] = {0}, out[16][VEC_BYTES];
    const void *padded[8];
    for (int strip = 0; strip < 8; strip++)
        padded[strip] = rows[strip] ? memcpy(in[strip], rows[strip], n << wide) : NULL;
    slice_vector(padded, 0, (uint8_t *)out, VEC_BYTES, wide);
    for (size_t bin = 0; bin < (wide ? 16U : 8U); bin++)
        memcpy(planes + bin * plane_size, out[bin], n);
}

static void slice_unsigned(const void *const rows[8], uint8_t *planes, size_t plane_size, int n)
{
    slice(rows, planes, plane_size, (size_t)n, false);
}

static void slice_signed(const void *const rows[8], uint8_t *planes, size_t plane_size, int n)
{
    slice(rows, planes, plane_size, (size_t)n, true);
}

/* A full adder in every bit position: adds two inputs to a digit, and returns the carry. */
ALWAYS_INLINE Vec add_two(Vec *digit, Vec a, Vec b)
{
    vec_keep_in_register(a);
    vec_keep_in_register(b);
    const Vec carry = vec_majority(*digit, a, b);
    *digit = vec_xor3(*digit, a, b);
    return carry;
}

/* Adds eight rows of bits to three digits, and writes the carries. With `fresh`, the digits start
 * at 0. The row pointers stay in registers while the positions stream past, which takes fewer
 * instructions than looping over the rows for each position. */
ALWAYS_INLINE void add_eight(const uint8_t *const rows[8], size_t n_bytes,
                             uint8_t (*digits)[PM2D_CHUNK], bool fresh, uint8_t *carries)
{
    const uint8_t *r0 = rows[0], *r1 = rows[1], *r2 = rows[2], *r3 = rows[3], *r4 = rows[4],
                  *r5 = rows[5], *r6 = rows[6], *r7 = rows[7];
    for (size_t x = 0; x < n_bytes; x += VEC_BYTES) {
        Vec ones = fresh ? vec_zero() : vec_load(digits[0] + x),
            twos = fresh ? vec_zero() : vec_load(digits[1] + x),
            fours = fresh ? vec_zero() : vec_load(digits[2] + x);
        const Vec a = add_two(&ones, vec_load(r0 + x), vec_load(r1 + x)),
                  b = add_two(&ones, vec_load(r2 + x), vec_load(r3 + x)), ab = add_two(&twos, a, b);
        const Vec c = add_two(&ones, vec_load(r4 + x), vec_load(r5 + x)),
                  d = add_two(&ones, vec_load(r6 + x), vec_load(r7 + x)), cd = add_two(&twos, c, d);
        vec_store(carries + x, add_two(&fours, ab, cd));
        vec_store(digits[0] + x, ones);
        vec_store(digits[1] + x, twos);
        vec_store(digits[2] + x, fours);
    }
}

static void add_rows(const uint8_t *const rows[8], size_t n_bytes, uint8_t (*digits)[PM2D_CHUNK],
                     bool fresh, uint8_t *carries)
{
    if (fresh)
        add_eight(rows, n_bytes, digits, true, carries);
    else
        add_eight(rows, n_bytes, digits, false, carries);
}

/* Adds a row of bits to `n_digits` digits, and overwrites the row. */
static void add_row(uint8_t *carries, size_t n_bytes, uint8_t (*digits)[PM2D_CHUNK], int n_digits)
{
    for (int d = 0; d < n_digits; d++) {
        for (size_t x = 0; x < n_bytes; x += VEC_BYTES) {
            const Vec digit = vec_load(digits[d] + x), carry = vec_load(carries + x);
            vec_store(digits[d] + x, digit ^ carry);
            vec_store(carries + x, digit & carry);
        }
    }
}

/* Each group of 8 features is added to digits 0 to 2, and the carries of 8 groups to digits 3 to 5.
 * Carries from those ripple through the higher digits. */
static void count(const uint8_t *origin, const ptrdiff_t *offsets, int n_offsets, int n_bytes,
                  Pm2dCounts *counts)
{
    assert(n_offsets % PM2D_FEATURE_GROUP == 0 && n_bytes <= PM2D_CHUNK &&
           counts->n_digits <= PM2D_MAX_DIGITS);
    static const uint8_t zeros[PM2D_CHUNK];
    const size_t size = round_up((size_t)n_bytes, VEC_BYTES);
    uint8_t eights[8][PM2D_CHUNK] __attribute__((aligned(64)));
    for (int d = 0; n_offsets == 0 && d < 3; d++)
        memset(counts->digit[d], 0, size);
    for (int d = 7; d < counts->n_digits; d++)
        memset(counts->digit[d], 0, size);
    for (int first = 0; first == 0 || first < n_offsets; first += 8 * PM2D_FEATURE_GROUP) {
        const uint8_t *groups[8];
        for (int group = 0, i = first; group < 8; group++, i += PM2D_FEATURE_GROUP) {
            groups[group] = i < n_offsets ? eights[group] : zeros;
            if (i >= n_offsets)
                continue;
            const uint8_t *rows[PM2D_FEATURE_GROUP];
            for (int k = 0; k < PM2D_FEATURE_GROUP; k++)
                rows[k] = origin + offsets[i + k];
            add_rows(rows, size, counts->digit, i == 0, eights[group]);
        }
        add_rows(groups, size, counts->digit + 3, first == 0,
                 first == 0 ? counts->digit[6] : eights[0]);
        if (first > 0)
            add_row(eights[0], size, counts->digit + 6, counts->n_digits - 6);
    }
}

/* Returns digits `first` up to `end` of one strip's counts, as a number in each byte. */
ALWAYS_INLINE Vec gather_digits(const Pm2dCounts *counts, int first, int end, int byte, int strip)
{
    Vec number = vec_zero();
    for (int d = end - 1; d >= first; d--)
        number = vec_add8(number, number) | vec_bit8(vec_load(counts->digit[d] + byte), strip);
    return number;
}

static void unslice(const Pm2dCounts *counts, int strip, uint16_t *hits, int n)
{
    const int n_digits = counts->n_digits;
    for (int x = 0; x < n; x += VEC_BYTES) {
        Vec first, second;
        vec_zip(1, gather_digits(counts, 0, min_int(n_digits, 8), x, strip),
                gather_digits(counts, 8, n_digits, x, strip), &first, &second);
        vec_store(hits + x, first);
        vec_store(hits + x + VEC_16, second);
    }
}

static int overflowing(const Pm2dCounts *counts, const uint8_t *bias, size_t plane_size,
                       int n_bytes, uint16_t *positions)
{
    int n = 0;
    for (int first = 0; first < n_bytes; first += VEC_BYTES) {
        Vec carry = vec_zero();
        for (size_t d = 0; d < (size_t)counts->n_digits; d++)
            carry = vec_majority(carry, vec_load(counts->digit[d] + first),
                                 vec_load(bias + d * plane_size + first));
        uint8_t strips[VEC_BYTES];
        vec_store(strips, carry);
        uint64_t bytes = vec_nonzero_bytes(carry);
        if (n_bytes - first < VEC_BYTES)
            bytes &= ((uint64_t)1 << (n_bytes - first)) - 1;
        for (; bytes; bytes &= bytes - 1) {
            const int byte = __builtin_ctzll(bytes);
            for (unsigned bits = strips[byte]; bits; bits &= bits - 1)
                positions[n++] = (uint16_t)(8 * (first + byte) + __builtin_ctz(bits));
        }
    }
    return n;
}

static float score_row(const uint16_t *hits, int n_features, const float *background, float *scores,
                       int n)
{
    const VecF zero = vec_setf(0);
    VecF maxima = zero;
    int x = 0;
    for (; x + VEC_32 <= n; x += VEC_32) {
        VecF score = vec_loadf_from16(hits + x) / (float)n_features;
        if (background) {
            const VecF chance = vec_loadf(background + x);
            const VecF rescored = vec_maxf((score - chance) / (1.0F - chance + PM2D_EPSILON), zero);
            score = vec_selectf(vec_greaterf(vec_setf(1), chance), rescored, zero);
        }
        vec_storef(scores + x, score);
        maxima = vec_maxf(maxima, score);
    }
    const float rest =
        x < n ? pm2d_score_c.score_row(hits + x, n_features, background ? background + x : NULL,
                                       scores + x, n - x)
              : 0;
    return max_float(vec_largestf(maxima), rest);
}

void TIER(pm2d_score_dsp_init)(Pm2dScoreDsp *dsp)
{
    dsp->score_row = score_row;
    dsp->slice[0] = slice_unsigned;
    dsp->slice[1] = slice_signed;
    dsp->count = count;
    dsp->unslice = unslice;
    dsp->overflowing = overflowing;
}
