/* What pose_simd.c needs of AVX2 and AVX-512. Each 128-bit lane holds the window of one feature. */
#pragma once

#include "core/simd.h"
#include "pm2d/maps.h"
#include "pm2d/pm2d_dsp.h"

#define WINDOWS_PER_VEC (VEC_BYTES / 16)
/* So many features' agreement fits the byte counters. */
#define FEATURES_PER_ROUND (16 * WINDOWS_PER_VEC)

ALWAYS_INLINE __m256i load_two_windows(const uint32_t *origin, const int32_t *offsets)
{
    return _mm256_loadu2_m128i((const __m128i *)(origin + offsets[1]),
                               (const __m128i *)(origin + offsets[0]));
}

#if VEC_BYTES == 64
#define load_windows(origin, offsets) \
    vec_join_halves(load_two_windows(origin, offsets), load_two_windows(origin, (offsets) + 2))
#define sum_windows(words) _mm256_add_epi16(vec_low_half(words), vec_high_half(words))
#else
#define load_windows load_two_windows
#define sum_windows(words) (words)
#endif

static void window(const uint32_t *origin, const Pm2dWindowFeatures *features, uint16_t sums[16])
{
    static const uint8_t agreement[16] = PM2D_AGREEMENT;
    static const uint64_t lanes[8] = {0,
                                      0,
                                      0x0101010101010101,
                                      0x0101010101010101,
                                      0x0202020202020202,
                                      0x0202020202020202,
                                      0x0303030303030303,
                                      0x0303030303030303};
    const Vec table = vec_repeat128(_mm_loadu_si128((const __m128i *)agreement)),
              bias = MM(set1_epi8)((char)(PM2D_AGREEMENT_CENTRE - features->turn)),
              mask = MM(set1_epi8)((char)(features->mask | RETICLE_PM2D_NO_EDGE));
    Vec totals = vec_zero();
    for (int first = 0; first < features->n; first += FEATURES_PER_ROUND) {
        const int end = min_int(first + FEATURES_PER_ROUND, features->n);
        Vec counters = vec_zero();
        for (ptrdiff_t i = first; i < end; i += 4) {
            /* Below 64, so that adding it leaves the bit that stands for no edge as it is. */
            const Vec negated =
                MM(sub_epi8)(bias, MM(set1_epi32)(*(const LooseS32 *)(features->directions + i))) &
                MM(set1_epi8)(63);
            for (ptrdiff_t k = 0; k < 4; k += WINDOWS_PER_VEC) {
                const Vec difference =
                    MM(add_epi8)(load_windows(origin, features->offsets + i + k),
                                 MM(shuffle_epi8)(negated, vec_load(lanes + 2 * k))) &
                    mask;
                /* From 16 on, this sets the top bit, which selects 0. */
                counters = MM(add_epi8)(
                    counters,
                    MM(shuffle_epi8)(table, MM(adds_epu8)(difference, MM(set1_epi8)(0x70))));
            }
        }
        totals = MM(add_epi16)(totals, MM(add_epi16)(MM(cvtepu8_epi16)(vec_low_half(counters)),
                                                     MM(cvtepu8_epi16)(vec_high_half(counters))));
    }
    _mm256_storeu_si256((__m256i *)sums, sum_windows(totals));
}

#if VEC_BYTES == 64
/* The four bytes at each offset, in one row and in the next. */
ALWAYS_INLINE void fetch(const ReticleImage *grey, Vec offsets, Vec *upper, Vec *lower)
{
    *upper = _mm512_i32gather_epi32(offsets, grey->data, 1);
    *lower = _mm512_i32gather_epi32(offsets, reticle_image_row(grey, 1), 1);
}
#else
/* Broadcasts and blends take half the micro-operations of AMD's gather. */
ALWAYS_INLINE Vec fetch_row(const uint8_t *row, const uint32_t at[8])
{
    Vec v[8];
    for (int k = 0; k < 8; k++)
        v[k] = _mm256_set1_epi32(*(const LooseS32 *)(row + at[k]));
    return _mm256_blend_epi32(_mm256_blend_epi32(_mm256_blend_epi32(v[0], v[1], 0x02),
                                                 _mm256_blend_epi32(v[2], v[3], 0x08), 0x0c),
                              _mm256_blend_epi32(_mm256_blend_epi32(v[4], v[5], 0x20),
                                                 _mm256_blend_epi32(v[6], v[7], 0x80), 0xc0),
                              0xf0);
}

ALWAYS_INLINE void fetch(const ReticleImage *grey, Vec offsets, Vec *upper, Vec *lower)
{
    uint32_t at[8];
    vec_store(at, offsets);
    __asm__("" : "+m"(at)); /* or the compiler extracts the lanes one by one */
    *upper = fetch_row(grey->data, at);
    *lower = fetch_row(reticle_image_row(grey, 1), at);
}
#endif

/* Between the two lowest bytes of each lane. */
ALWAYS_INLINE VecF interpolate(Vec pixels, VecF fraction)
{
    const Vec byte = MM(set1_epi32)(0xff);
    const VecF left = MM(cvtepi32_ps)(pixels & byte),
               right = MM(cvtepi32_ps)(MM(srli_epi32)(pixels, 8) & byte);
    return left + fraction * (right - left);
}

ALWAYS_INLINE VecF sample(const ReticleImage *grey, VecF x, VecF y, bool near_border)
{
    if (near_border) {
        x = vec_minf(vec_maxf(x, vec_setf(0)), vec_setf((float)(grey->width - 1)));
        y = vec_minf(vec_maxf(y, vec_setf(0)), vec_setf((float)(grey->height - 1)));
    }
    Vec left = MM(cvttps_epi32)(x), top = MM(cvttps_epi32)(y), start = left, upper, lower;
    if (near_border) {
        left = MM(min_epi32)(left, MM(set1_epi32)(grey->width - 2));
        top = MM(min_epi32)(top, MM(set1_epi32)(grey->height - 2));
        start = MM(min_epi32)(left, MM(set1_epi32)(grey->width - 4));
    }
    fetch(grey, MM(add_epi32)(MM(mullo_epi32)(top, MM(set1_epi32)((int)grey->stride)), start),
          &upper, &lower);
    if (near_border) {
        const Vec shift = MM(slli_epi32)(MM(sub_epi32)(left, start), 3);
        upper = MM(srlv_epi32)(upper, shift);
        lower = MM(srlv_epi32)(lower, shift);
    }
    const VecF fx = x - MM(cvtepi32_ps)(left), fy = y - MM(cvtepi32_ps)(top);
    const VecF above = interpolate(upper, fx), below = interpolate(lower, fx);
    return above + fy * (below - above);
}
