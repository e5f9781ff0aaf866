/* The vector operations of core/simd.h for AVX2 and AVX-512.
 *
 * Each `*_x86.c` and `*_simd.c` file is compiled once per instruction set. MM(add_epi16) is the
 * intrinsic of that name at the full vector width, and TIER(name) appends the instruction set to an
 * external name. The vec_ operations cover what the two sets spell differently. The operators &, |,
 * ^ and ~ work on a Vec. A suffix gives the lane type: 8, 16 or 32 bits, or f for float. */
#pragma once

#include <immintrin.h>
#include <stdbool.h>

#include "core/util.h"

#ifdef __AVX512BW__

#define VEC_BYTES 64
#define MM(name) _mm512_##name
#define MM_SI(name) _mm512_##name##_si512
#ifdef __GFNI__
#define TIER(name) name##_gfni
#else
#define TIER(name) name##_avx512
#endif
typedef __m512i Vec;
typedef __m256i HalfVec;
typedef __m512 VecF;

/* Comparisons give all ones in the lanes where they hold. */
#define vec_equal32(a, b) _mm512_movm_epi32(_mm512_cmpeq_epi32_mask(a, b))
#define vec_greater16(a, b) _mm512_movm_epi16(_mm512_cmpgt_epi16_mask(a, b))
#define vec_greaterf(a, b) _mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ))
#define vec_selectf(mask, a, b) _mm512_mask_blend_ps(_mm512_movepi32_mask(mask), b, a)
#define vec_top_bits(v) ((uint64_t)_mm512_movepi8_mask(v))
#define vec_nonzero_bytes(v) ((uint64_t)_mm512_test_epi8_mask(v, v))
#define vec_any(v) (_mm512_test_epi64_mask(v, v) != 0)
#define vec_low_half(v) _mm512_castsi512_si256(v)
#define vec_high_half(v) _mm512_extracti64x4_epi64(v, 1)
#define vec_join_halves(low, high) _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1)
#define vec_largestf(v) _mm512_reduce_max_ps(v)
#define vec_repeat128(v) _mm512_broadcast_i32x4(v)
#define vec_set64(value) _mm512_set1_epi64(value)
#define vec_load_half(p) _mm256_loadu_si256((const __m256i *)(p))
#define vec_store_half(p, v) _mm256_storeu_si256((__m256i *)(p), v)
#define vec_load_quarter(p) _mm_loadu_si128((const __m128i *)(p))
#define vec_store_quarter(p, v) _mm_storeu_si128((__m128i *)(p), v)
/* Narrowing keeps the low bits of each lane. */
#define vec_narrow16to8(v) _mm512_cvtepi16_epi8(v)
#define vec_narrow32to16(v) _mm512_cvtepi32_epi16(v)
#define vec_narrow32to8(v) _mm512_cvtepi32_epi8(v)
#define vec_xor3(a, b, c) _mm512_ternarylogic_epi32(a, b, c, 0x96)
#define vec_majority(a, b, c) _mm512_ternarylogic_epi32(a, b, c, 0xe8)

/* Puts the 128-bit lanes of an in-lane unpack's two results in memory order. */
ALWAYS_INLINE void vec_order_lanes(Vec low, Vec high, Vec *first, Vec *second)
{
    *first = _mm512_permutex2var_epi64(low, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), high);
    *second = _mm512_permutex2var_epi64(low, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), high);
}

#else

#define VEC_BYTES 32
#define MM(name) _mm256_##name
#define MM_SI(name) _mm256_##name##_si256
#define TIER(name) name##_avx2
typedef __m256i Vec;
typedef __m128i HalfVec;
typedef __m256 VecF;

#define vec_equal32(a, b) _mm256_cmpeq_epi32(a, b)
#define vec_greater16(a, b) _mm256_cmpgt_epi16(a, b)
#define vec_greaterf(a, b) _mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_GT_OQ))
#define vec_selectf(mask, a, b) _mm256_blendv_ps(b, a, _mm256_castsi256_ps(mask))
#define vec_top_bits(v) ((uint64_t)(uint32_t)_mm256_movemask_epi8(v))
#define vec_nonzero_bytes(v) vec_top_bits(~_mm256_cmpeq_epi8(v, _mm256_setzero_si256()))
#define vec_any(v) (!_mm256_testz_si256(v, v))
#define vec_low_half(v) _mm256_castsi256_si128(v)
#define vec_high_half(v) _mm256_extracti128_si256(v, 1)
#define vec_join_halves(low, high) _mm256_set_m128i(high, low)
#define vec_repeat128(v) _mm256_broadcastsi128_si256(v)
#define vec_set64(value) _mm256_set1_epi64x(value)
#define vec_load_half(p) _mm_loadu_si128((const __m128i *)(p))
#define vec_store_half(p, v) _mm_storeu_si128((__m128i *)(p), v)
#define vec_load_quarter(p) _mm_cvtsi64_si128((long long)*(const UnalignedU64 *)(p))
#define vec_store_quarter(p, v) (*(UnalignedU64 *)(p) = (uint64_t)_mm_cvtsi128_si64(v))
#define vec_xor3(a, b, c) ((a) ^ (b) ^ (c))
#define vec_majority(a, b, c) (((a) & (b)) | (((a) ^ (b)) & (c)))

ALWAYS_INLINE float vec_largestf(VecF v)
{
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    four = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return max_float(four[0], four[1]);
}

ALWAYS_INLINE HalfVec vec_narrow16to8(Vec v)
{
    v &= _mm256_set1_epi16(0xff);
    return _mm_packus_epi16(vec_low_half(v), vec_high_half(v));
}

ALWAYS_INLINE HalfVec vec_narrow32to16(Vec v)
{
    v &= _mm256_set1_epi32(0xffff);
    return _mm_packus_epi32(vec_low_half(v), vec_high_half(v));
}

ALWAYS_INLINE __m128i vec_narrow32to8(Vec v)
{
    const __m128i words = vec_narrow32to16(v & _mm256_set1_epi32(0xff));
    return _mm_packus_epi16(words, words);
}

ALWAYS_INLINE void vec_order_lanes(Vec low, Vec high, Vec *first, Vec *second)
{
    *first = _mm256_permute2x128_si256(low, high, 0x20);
    *second = _mm256_permute2x128_si256(low, high, 0x31);
}

#endif

/* The number of 16-bit and of 32-bit lanes in a vector. */
#define VEC_16 (VEC_BYTES / 2)
#define VEC_32 (VEC_BYTES / 4)

#define vec_zero() MM_SI(setzero)()
#define vec_load(p) MM_SI(loadu)((const Vec *)(p))
#define vec_store(p, v) MM_SI(storeu)((Vec *)(p), v)
/* Forces `v` into a register, which keeps the compiler from loading an unaligned input twice. */
#define vec_keep_in_register(v) __asm__("" : "+v"(v))
#define vec_stream(p, v) MM_SI(stream)((Vec *)(p), v)
#define vec_fence() _mm_sfence()
/* Shuffles 16 bytes by `indices`, and repeats the result across the vector. */
#define vec_repeat_shuffled(bytes, indices)                                   \
    vec_repeat128(_mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)(bytes)), \
                                   _mm_loadu_si128((const __m128i *)(indices))))
#define vec_add8(a, b) MM(add_epi8)(a, b)
/* Extracts one bit of each byte, as 0 or 1. */
#define vec_bit8(v, bit) (MM(srl_epi16)(v, _mm_cvtsi32_si128(bit)) & MM(set1_epi8)(1))

/* Operations on unsigned 16-bit lanes. */
#define vec_set16(value) MM(set1_epi16)((short)(value))
#define vec_add16(a, b) MM(add_epi16)(a, b)
#define vec_saturated_sub16(a, b) MM(subs_epu16)(a, b)
#define vec_min16(a, b) MM(min_epu16)(a, b)
#define vec_max16(a, b) MM(max_epu16)(a, b)
#define vec_high_product16(a, b) MM(mulhi_epu16)(a, b)

/* In each 16-bit lane, multiplies two unsigned bytes by the two signed bytes of `taps`, and adds
 * the products. */
#define vec_pair_products(bytes, taps) MM(maddubs_epi16)(bytes, taps)
/* Saturates signed 16-bit lanes to unsigned bytes, and interleaves `even` and `odd`. */
#define vec_zip_saturated(even, odd) \
    MM(unpacklo_epi8)(MM(packus_epi16)(even, even), MM(packus_epi16)(odd, odd))

#define vec_setf(value) MM(set1_ps)(value)
#define vec_loadf(p) MM(loadu_ps)(p)
#define vec_storef(p, v) MM(storeu_ps)(p, v)
#define vec_loadf_from16(p) MM(cvtepi32_ps)(MM(cvtepu16_epi32)(vec_load_half(p)))
#define vec_loadf_from8(p) MM(cvtepi32_ps)(MM(cvtepu8_epi32)(vec_load_quarter(p)))
#define vec_mul_addf(a, b, c) MM(fmadd_ps)(a, b, c)
#define vec_absf(v) MM(andnot_ps)(vec_setf(-0.0F), v)
#define vec_minf(a, b) MM(min_ps)(a, b)
#define vec_maxf(a, b) MM(max_ps)(a, b)

/* Converts the lowest or the highest `bits` bits of each 32-bit lane to float. */
#define vec_lowest_itemf(v, bits) MM(cvtepi32_ps)((v)&MM(set1_epi32)((1 << (bits)) - 1))
#define vec_highest_itemf(v, bits) MM(cvtepi32_ps)(MM(srli_epi32)(v, 32 - (bits)))

/* Packs `n` (2 or 4) float vectors into one vector, with items[0] in the lowest bits of each 32-bit
 * lane. Values are rounded to nearest, and saturate to 32 / n unsigned bits. All must be below
 * 2^31. */
ALWAYS_INLINE Vec vec_join_itemsf(const VecF *items, int n)
{
    const Vec a = MM(cvtps_epi32)(items[0]), b = MM(cvtps_epi32)(items[1]);
    if (n == 2)
        return MM(shuffle_epi8)(
            MM(packus_epi32)(a, b),
            vec_repeat128(_mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15)));
    const Vec c = MM(cvtps_epi32)(items[2]), d = MM(cvtps_epi32)(items[3]);
    return MM(shuffle_epi8)(
        MM(packus_epi16)(MM(packs_epi32)(a, b), MM(packs_epi32)(c, d)),
        vec_repeat128(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)));
}

/* Interleaves items of 1, 2 or 4 bytes over the whole width: a0 b0 a1 b1 ... */
ALWAYS_INLINE void vec_zip(int item_bytes, Vec a, Vec b, Vec *first, Vec *second)
{
    if (item_bytes == 1)
        vec_order_lanes(MM(unpacklo_epi8)(a, b), MM(unpackhi_epi8)(a, b), first, second);
    else if (item_bytes == 2)
        vec_order_lanes(MM(unpacklo_epi16)(a, b), MM(unpackhi_epi16)(a, b), first, second);
    else
        vec_order_lanes(MM(unpacklo_epi32)(a, b), MM(unpackhi_epi32)(a, b), first, second);
}

/* Splits two vectors' worth of bytes into the even and the odd ones. */
ALWAYS_INLINE void vec_load_unzipped(const uint8_t *bytes, Vec *even, Vec *odd)
{
    const Vec first = vec_load(bytes), second = vec_load(bytes + VEC_BYTES);
    *even = vec_join_halves(vec_narrow16to8(first), vec_narrow16to8(second));
    *odd = vec_join_halves(vec_narrow16to8(MM(srli_epi16)(first, 8)),
                           vec_narrow16to8(MM(srli_epi16)(second, 8)));
}

/* One of the three steps of vec_transpose_bits(): swaps groups of `distance` bits between vectors
 * that are `distance` apart. */
ALWAYS_INLINE void vec_swap_bits(Vec v[8], int distance, char mask)
{
#pragma GCC unroll 8
    for (int k = 0; k < 8; k++) {
        if (k & distance)
            continue;
        const Vec swap = (MM(srli_epi16)(v[k], distance) ^ v[k + distance]) & MM(set1_epi8)(mask);
        v[k] ^= MM(slli_epi16)(swap, distance);
        v[k + distance] ^= swap;
    }
}
