/* The row kernels of the maps with AVX2 and AVX-512. Gradients are computed in 16-bit lanes. */
#include "core/simd.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/maps.h"

ALWAYS_INLINE Vec load_widened(const uint8_t *pixels)
{
    return MM(cvtepu8_epi16)(vec_load_half(pixels));
}

static void halve(const uint8_t *top, const uint8_t *bottom, uint8_t *out, int n)
{
    if (n < VEC_16) {
        pm2d_maps_c.halve(top, bottom, out, n);
        return;
    }
    const Vec ones = MM(set1_epi8)(1);
    FOR_OVERLAPPING (n, VEC_16) {
        const Vec sum = MM(add_epi16)(MM(maddubs_epi16)(vec_load(top + 2 * x), ones),
                                      MM(maddubs_epi16)(vec_load(bottom + 2 * x), ones));
        /* The rounding multiplication by 2^13 computes (sum + 2) >> 2. */
        vec_store_half(out + x, vec_narrow16to8(MM(mulhrs_epi16)(sum, MM(set1_epi16)(1 << 13))));
    }
}

/* Returns all ones where small / large exceeds a tangent in 65536ths. */
ALWAYS_INLINE Vec is_past(Vec large, Vec small, Vec tangent)
{
    return vec_greater16(small, MM(mulhi_epu16)(large, tangent));
}

ALWAYS_INLINE Vec direction_of(Vec gx, Vec gy, int threshold)
{
    static const uint16_t tangents[8] = PM2D_TANGENTS;
    const Vec ax = MM(abs_epi16)(gx), ay = MM(abs_epi16)(gy);
    const Vec large = MM(max_epi16)(ax, ay), small = MM(min_epi16)(ax, ay);
    const Vec length = MM(add_epi16)(large, MM(mulhi_epu16)(small, MM(set1_epi16)(3 << 13)));
    const Vec weak = vec_greater16(MM(set1_epi16)((short)threshold), length);

    const Vec large32 = MM(slli_epi16)(large, 5), small32 = MM(slli_epi16)(small, 5);
    /* A binary search counts the boundaries that the gradient is past. `next` holds the two byte
     * indices of the boundary that is tried next. */
    const Vec table = vec_repeat128(_mm_loadu_si128((const __m128i *)tangents));
    const Vec past_4 = is_past(large32, small32, MM(set1_epi16)((short)tangents[3]));
    Vec next = past_4 & MM(set1_epi16)(0x0808);
    const Vec past_2 =
        is_past(large32, small32, MM(shuffle_epi8)(table, next | MM(set1_epi16)(0x0302)));
    next |= past_2 & MM(set1_epi16)(0x0404);
    const Vec past_1 =
        is_past(large32, small32, MM(shuffle_epi8)(table, next | MM(set1_epi16)(0x0100)));
    Vec direction = MM(sub_epi16)(MM(srli_epi16)(next, 9), past_1);
    /* Each reflection subtracts the direction from 2^k - 1, which is an exclusive or. */
    direction ^= vec_greater16(ay, ax) & MM(set1_epi16)(15);
    direction ^= MM(srli_epi16)(MM(srai_epi16)(gx, 15), 11);
    direction ^= MM(srli_epi16)(MM(srai_epi16)(gy, 15), 10);
    return (direction & ~weak) | (weak & MM(set1_epi16)(RETICLE_PM2D_NO_EDGE));
}

void TIER(pm2d_orient)(const uint8_t *above, const uint8_t *row, const uint8_t *below, uint8_t *out,
                       int n, int threshold)
{
    if (n < VEC_16) {
        (VEC_BYTES == 64 ? pm2d_orient_avx2 : pm2d_maps_c.orient)(above, row, below, out, n,
                                                                  threshold);
        return;
    }
    FOR_OVERLAPPING (n, VEC_16) {
        const Vec falling = MM(sub_epi16)(load_widened(below + x + 1), load_widened(above + x - 1));
        const Vec rising = MM(sub_epi16)(load_widened(above + x + 1), load_widened(below + x - 1));
        const Vec across = MM(sub_epi16)(load_widened(row + x + 1), load_widened(row + x - 1));
        const Vec down = MM(sub_epi16)(load_widened(below + x), load_widened(above + x));
        const Vec gx = MM(add_epi16)(MM(add_epi16)(falling, rising), MM(add_epi16)(across, across));
        const Vec gy = MM(add_epi16)(MM(sub_epi16)(falling, rising), MM(add_epi16)(down, down));
        vec_store_half(out + x, vec_narrow16to8(direction_of(gx, gy, threshold)));
    }
}

/* Loads directions as indices for a byte shuffle: the bin, with the top bit set where there is no
 * edge, which makes the shuffle give 0. */
ALWAYS_INLINE Vec load_bins(const uint8_t *directions)
{
    const Vec v = vec_load(directions);
    const Vec bins = MM(srli_epi16)(MM(add_epi8)(v, MM(set1_epi8)(2)), 2) & MM(set1_epi8)(15);
    return bins | (v & MM(set1_epi8)((char)RETICLE_PM2D_NO_EDGE));
}

ALWAYS_INLINE void quantise(const uint8_t *directions, void *bits, int n, bool neighbours,
                            bool wide)
{
    if (n < VEC_BYTES) {
        pm2d_maps_c.quantise[wide](directions, bits, n, neighbours);
        return;
    }
    static const uint8_t low_bits[2][16] = PM2D_LOW_BITS;
    const Vec table = vec_repeat128(_mm_loadu_si128((const __m128i *)low_bits[neighbours]));
    FOR_OVERLAPPING (n, VEC_BYTES) {
        const Vec bins = load_bins(directions + x);
        const Vec low = MM(shuffle_epi8)(table, bins);
        const Vec high = MM(shuffle_epi8)(table, bins ^ MM(set1_epi8)(8));
        if (wide) {
            Vec first, second;
            vec_zip(1, low, high, &first, &second);
            vec_store((uint8_t *)bits + 2 * x, first);
            vec_store((uint8_t *)bits + 2 * x + VEC_BYTES, second);
        } else {
            vec_store((uint8_t *)bits + x, low | high);
        }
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

static void gather_bits(uint8_t *into, const uint8_t *a, const uint8_t *b, int n)
{
    if (n < VEC_BYTES) {
        pm2d_maps_c.gather_bits(into, a, b, n);
        return;
    }
    FOR_OVERLAPPING (n, VEC_BYTES)
        vec_store(into + x, vec_load(into + x) | vec_load(a + x) | vec_load(b + x));
}

static uint16_t any_bits(const uint8_t *bytes, int n)
{
    Vec bits = vec_zero();
    int i = 0;
    for (; i + VEC_BYTES <= n; i += VEC_BYTES)
        bits |= vec_load(bytes + i);
    uint64_t words[VEC_BYTES / 8], all = pm2d_maps_c.any_bits(bytes + i, n - i);
    vec_store(words, bits);
    for (size_t k = 0; k < N_ELEMENTS(words); k++)
        all |= words[k];
    all |= all >> 32;
    return (uint16_t)(all | all >> 16);
}

ALWAYS_INLINE Vec count_bits(Vec bytes)
{
    const Vec table = vec_repeat128(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const Vec nibble = MM(set1_epi8)(15);
    return MM(add_epi8)(MM(shuffle_epi8)(table, bytes & nibble),
                        MM(shuffle_epi8)(table, MM(srli_epi16)(bytes, 4) & nibble));
}

static void density_unsigned(const void *bits, uint8_t *out, int n)
{
    if (n < VEC_BYTES) {
        pm2d_maps_c.density[0](bits, out, n);
        return;
    }
    FOR_OVERLAPPING (n, VEC_BYTES)
        vec_store(out + x, count_bits(vec_load((const uint8_t *)bits + x)));
}

static void density_signed(const void *bits, uint8_t *out, int n)
{
    if (n < VEC_16) {
        pm2d_maps_c.density[1](bits, out, n);
        return;
    }
    FOR_OVERLAPPING (n, VEC_16) {
        const Vec counts = count_bits(vec_load((const uint8_t *)bits + 2 * x));
        vec_store_half(out + x, vec_narrow16to8(MM(maddubs_epi16)(counts, MM(set1_epi8)(1))));
    }
}

static void slide_sums(uint32_t *sums, const uint8_t *entering, const uint8_t *leaving, int n)
{
    int x = 0;
    for (; x + VEC_32 <= n; x += VEC_32) {
        const Vec change = MM(sub_epi32)(MM(cvtepu8_epi32)(vec_load_quarter(entering + x)),
                                         MM(cvtepu8_epi32)(vec_load_quarter(leaving + x)));
        vec_store(sums + x, MM(add_epi32)(vec_load(sums + x), change));
    }
    pm2d_maps_c.slide_sums(sums + x, entering + x, leaving + x, n - x);
}

static void running_sums(const uint32_t *values, uint32_t *sums, int n)
{
    const __m256i last = _mm256_set1_epi32(7);
    __m256i before = _mm256_setzero_si256();
    int x = 0;
    for (; x + 8 <= n; x += 8) {
        __m256i v = _mm256_loadu_si256((const __m256i *)(values + x));
        v = _mm256_add_epi32(v, _mm256_slli_si256(v, 4));
        v = _mm256_add_epi32(v, _mm256_slli_si256(v, 8));
        v = _mm256_add_epi32(v, _mm256_shuffle_epi32(_mm256_permute2x128_si256(v, v, 0x08), 0xff));
        _mm256_storeu_si256((__m256i *)(sums + x), _mm256_add_epi32(v, before));
        before = _mm256_add_epi32(before, _mm256_permutevar8x32_epi32(v, last));
    }
    for (uint32_t total = (uint32_t)_mm256_cvtsi256_si32(before); x < n; x++)
        sums[x] = total += values[x];
}

static void box_means(const uint32_t *start, const uint32_t *end, float divisor, float *out, int n)
{
    if (n < VEC_32) {
        pm2d_maps_c.box_means(start, end, divisor, out, n);
        return;
    }
    FOR_OVERLAPPING (n, VEC_32)
        vec_storef(out + x, MM(cvtepi32_ps)(MM(sub_epi32)(vec_load(end + x), vec_load(start + x))) /
                                divisor);
}

void TIER(pm2d_maps_dsp_init)(Pm2dMapsDsp *dsp)
{
    *dsp = (Pm2dMapsDsp){
        .halve = halve,
        .orient = TIER(pm2d_orient),
        .quantise = {quantise_unsigned, quantise_signed},
        .gather_bits = gather_bits,
        .any_bits = any_bits,
        .density = {density_unsigned, density_signed},
        .slide_sums = slide_sums,
        .running_sums = running_sums,
        .box_means = box_means,
    };
}
