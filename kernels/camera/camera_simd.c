/* The converter's row kernels for the vector tiers.
 *
 * Most are the loops of rows.h, as the compiler vectorises them. On x86, the kernels that mix
 * or resample U8 samples are written out, because the compiler does not find the instruction that
 * multiplies two 16-bit samples by their weights and adds the products into one 32-bit lane. */
#include "camera/rows.h"
#include "core/simd.h"

#ifdef __aarch64__
#define fast_packed8 mix_packed8
#define fast_planar8 mix_planar8
#define fast_bayer8 mix_bayer8
#define fast_resample8 resample8
#else

/* Returns two weights as the low and the high half of a 32-bit lane. */
ALWAYS_INLINE uint32_t weight_pair(int16_t low, int16_t high)
{
    return (uint16_t)low | (uint32_t)(uint16_t)high << 16;
}

/* Takes four samples in the 16-bit halves of two vectors, and returns their mix in 32-bit lanes. */
ALWAYS_INLINE Vec mix_pairs(Vec first, Vec first_weights, Vec second, Vec second_weights, Vec bias)
{
    const Vec sum =
        MM(add_epi32)(MM(madd_epi16)(first, first_weights), MM(madd_epi16)(second, second_weights));
    return MM(srai_epi32)(MM(add_epi32)(sum, bias), MIX_BITS);
}

/* Clips 16-bit lanes to bytes, and stores them. */
ALWAYS_INLINE void store_clipped(uint8_t *out, Vec words)
{
    vec_store_half(out, vec_narrow16to8(
                            MM(min_epi16)(MM(max_epi16)(words, vec_zero()), vec_set16(UINT8_MAX))));
}

/* Loads VEC_32 pixels of `step` bytes, each into a 32-bit lane. It reads no other byte. */
ALWAYS_INLINE Vec load_pixels(const uint8_t *in, int step)
{
    if (step == 4)
        return vec_load(in);
    if (step == 2)
        return MM(cvtepu16_epi32)(vec_load_half(in));
    const __m128i spread = _mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1);
    /* The second four pixels of eight are loaded with the four bytes before them. */
    const __m256i order = _mm256_set_m128i(_mm_add_epi8(spread, _mm_set1_epi32(0x040404)), spread);
    __m256i eights[VEC_32 / 8];
    for (ptrdiff_t i = 0; i < VEC_32 / 8; i++)
        eights[i] = _mm256_shuffle_epi8(
            _mm256_loadu2_m128i((const __m128i *)(in + 24 * i + 8), (const __m128i *)(in + 24 * i)),
            order);
    return vec_load(eights);
}

/* Packing works within 128-bit lanes. This puts the bytes of four packed vectors in order. */
ALWAYS_INLINE Vec order_packed(Vec bytes)
{
#ifdef __AVX512BW__
    return _mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes);
#else
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#endif
}

ALWAYS_INLINE void mix_pixels(const uint8_t *in, int step, MixWeights how, uint8_t *out, int n)
{
    const Vec even_weights = MM(set1_epi32)((int)weight_pair(how.weights[0], how.weights[2])),
              odd_weights = MM(set1_epi32)((int)weight_pair(how.weights[1], how.weights[3])),
              bias = MM(set1_epi32)(how.bias);
    FOR_OVERLAPPING (n, VEC_BYTES) {
        Vec mixed[4];
        UNROLLED
        for (ptrdiff_t i = 0; i < 4; i++) {
            const Vec pixels = load_pixels(in + (x + i * VEC_32) * step, step);
            mixed[i] = mix_pairs(pixels & vec_set16(0xff), even_weights, MM(srli_epi16)(pixels, 8),
                                 odd_weights, bias);
        }
        vec_store(out + x, order_packed(MM(packus_epi16)(MM(packs_epi32)(mixed[0], mixed[1]),
                                                         MM(packs_epi32)(mixed[2], mixed[3]))));
    }
}

static void fast_packed8(const void *in, int step, MixWeights how, void *out, int n)
{
    if (n < VEC_BYTES)
        camera_dsp_c.mix_packed[0](in, step, how, out, n);
    else if (step == 2)
        mix_pixels(in, 2, how, out, n);
    else if (step == 3)
        mix_pixels(in, 3, how, out, n);
    else
        mix_pixels(in, 4, how, out, n);
}

ALWAYS_INLINE Vec load_words(const void *row, ptrdiff_t x)
{
    return MM(cvtepu8_epi16)(vec_load_half((const uint8_t *)row + x));
}

/* The weights of mix_words(), which alternate between those of the even and the odd pixels. */
typedef struct {
    Vec first, second, bias;
} WordWeights;

ALWAYS_INLINE WordWeights word_weights(MixWeights even, MixWeights odd)
{
    Vec pairs[2];
    for (size_t i = 0; i < 2; i++)
        pairs[i] = vec_set64(
            (long long)(weight_pair(even.weights[2 * i], even.weights[2 * i + 1]) |
                        (uint64_t)weight_pair(odd.weights[2 * i], odd.weights[2 * i + 1]) << 32));
    return (WordWeights){pairs[0], pairs[1], MM(set1_epi32)(even.bias)};
}

/* Mixes four vectors of 16-bit samples. The pack undoes the order that the unpacks made. */
ALWAYS_INLINE Vec mix_words(Vec a, Vec b, Vec c, Vec d, WordWeights how)
{
    return MM(packs_epi32)(mix_pairs(MM(unpacklo_epi16)(a, b), how.first, MM(unpacklo_epi16)(c, d),
                                     how.second, how.bias),
                           mix_pairs(MM(unpackhi_epi16)(a, b), how.first, MM(unpackhi_epi16)(c, d),
                                     how.second, how.bias));
}

static void fast_planar8(const void *const in[3], MixWeights how, void *out, int n)
{
    if (n < VEC_16) {
        camera_dsp_c.mix_planar[0](in, how, out, n);
        return;
    }
    const void *a = in[0], *b = in[1], *c = in[2];
    const WordWeights weights = word_weights(how, how);
    FOR_OVERLAPPING (n, VEC_16)
        store_clipped((uint8_t *)out + x, mix_words(load_words(a, x), load_words(b, x),
                                                    load_words(c, x), vec_zero(), weights));
}

static void fast_bayer8(const void *const in[3], const MixWeights how[2], void *out, int n)
{
    if (n < VEC_16) {
        camera_dsp_c.mix_bayer[0](in, how, out, n);
        return;
    }
    const void *above = in[0], *row = in[1], *below = in[2];
    const WordWeights weights = word_weights(how[0], how[1]);
    /* Every step must start on an even pixel, so a last odd one is left to the end. */
    FOR_OVERLAPPING (n & ~1, VEC_16) {
        const Vec horizontal = vec_add16(load_words(row, x - 1), load_words(row, x + 1));
        const Vec vertical = vec_add16(load_words(above, x), load_words(below, x));
        const Vec diagonal =
            vec_add16(vec_add16(load_words(above, x - 1), load_words(above, x + 1)),
                      vec_add16(load_words(below, x - 1), load_words(below, x + 1)));
        store_clipped((uint8_t *)out + x,
                      mix_words(load_words(row, x), horizontal, vertical, diagonal, weights));
    }
    if (n % 2 == 1)
        store_mixed(false, out, n - 1, bayer_sum(false, above, row, below, how[0], n - 1));
}

/* Loads the four bytes at each of VEC_32 offsets from `in`. */
ALWAYS_INLINE Vec gather_fours(const uint8_t *in, Vec offsets)
{
#ifdef __AVX512BW__
    return _mm512_i32gather_epi32(offsets, in, 1);
#else
    return _mm256_i32gather_epi32((const int *)in, offsets, 1);
#endif
}

static void fast_resample8(const Resampler *given, const void *in, void *out)
{
    const Resampler resampler = *given;
    if (resampler.n_out < VEC_32 || resampler.n_taps % 4 != 0) {
        camera_dsp_c.resample[0](given, in, out);
        return;
    }
    FOR_OVERLAPPING (resampler.n_out, VEC_32) {
        const Vec first = vec_load(resampler.first + x);
        Vec sum = MM(set1_epi32)(1 << (MIX_BITS - 1));
        for (int k = 0; k < resampler.n_taps; k += 4) {
            const Vec pixels = gather_fours((const uint8_t *)in + k, first);
            const Vec even = MM(madd_epi16)(pixels & vec_set16(0xff),
                                            vec_load(resampler_weight(&resampler, x, k))),
                      odd = MM(madd_epi16)(MM(srli_epi16)(pixels, 8),
                                           vec_load(resampler_weight(&resampler, x, k + 1)));
            sum = MM(add_epi32)(sum, MM(add_epi32)(even, odd));
        }
        const Vec levels = MM(max_epi32)(MM(srai_epi32)(sum, MIX_BITS), vec_zero());
        vec_store_quarter((uint8_t *)out + x,
                          vec_narrow32to8(MM(min_epi32)(levels, MM(set1_epi32)(UINT8_MAX))));
    }
}

#endif

const CameraDsp TIER(camera_dsp) = {
    .mix_packed = {fast_packed8, mix_packed16},
    .mix_planar = {fast_planar8, mix_planar16},
    .mix_bayer = {fast_bayer8, mix_bayer16},
    .blend_rows = blend_rows,
    .double_row = double_row,
    .resample = {fast_resample8, resample16},
};
