/* What pose_simd.c needs of AVX2 and AVX-512. Each 128-bit lane holds the window of one feature. */
#pragma once

#include "core/simd.h"
#include "pm2d/maps.h"
#include "pm2d/pm2d_dsp.h"

#define WINDOWS_PER_VEC (VEC_BYTES / 16)
/* So many features' agreement fits the byte counters. */
#define FEATURES_PER_ROUND (UINT8_MAX / PM2D_FULL_AGREEMENT * WINDOWS_PER_VEC)

ALWAYS_INLINE __m256i load_two_windows(const uint32_t *origin, const int32_t *offsets)
{
    return _mm256_loadu2_m128i((const __m128i *)(origin + offsets[1]),
                               (const __m128i *)(origin + offsets[0]));
}

#if VEC_BYTES == 64
#define load_windows(origin, offsets) \
    vec_join_halves(load_two_windows(origin, offsets), load_two_windows(origin, (offsets) + 2))
#define load_directions(directions) _mm512_set1_epi32(*(const LooseS32 *)(directions))
#define sum_windows(words) _mm256_add_epi16(vec_low_half(words), vec_high_half(words))
#else
#define load_windows load_two_windows
#define load_directions(directions) _mm256_set1_epi16(*(const LooseS16 *)(directions))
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
              own_lane = vec_load(lanes);
    const Vec bias = MM(set1_epi8)((char)(PM2D_AGREEMENT_CENTRE - features->turn)),
              mask = MM(set1_epi8)((char)features->mask);
    Vec totals = vec_zero();
    for (int first = 0; first < features->n; first += FEATURES_PER_ROUND) {
        const int end = min_int(first + FEATURES_PER_ROUND, features->n);
        Vec counters = vec_zero();
        for (int i = first; i < end; i += WINDOWS_PER_VEC) {
            const Vec found = load_windows(origin, features->offsets + i);
            const Vec expected =
                MM(shuffle_epi8)(load_directions(features->directions + i), own_lane);
            const Vec difference = MM(sub_epi8)(MM(add_epi8)(found, bias), expected) & mask;
            const Vec index = MM(min_epu8)(difference, MM(set1_epi8)(15)) |
                              (found & MM(set1_epi8)((char)RETICLE_PM2D_NO_EDGE));
            counters = MM(add_epi8)(counters, MM(shuffle_epi8)(table, index));
        }
        totals = MM(add_epi16)(totals, MM(add_epi16)(MM(cvtepu8_epi16)(vec_low_half(counters)),
                                                     MM(cvtepu8_epi16)(vec_high_half(counters))));
    }
    _mm256_storeu_si256((__m256i *)sums, sum_windows(totals));
}

/* Between the two lowest bytes of each lane. */
ALWAYS_INLINE VecF interpolate(Vec pixels, VecF fraction)
{
    const Vec byte = MM(set1_epi32)(0xff);
    const VecF left = MM(cvtepi32_ps)(pixels & byte),
               right = MM(cvtepi32_ps)(MM(srli_epi32)(pixels, 8) & byte);
    return left + fraction * (right - left);
}

ALWAYS_INLINE VecF sample(const ReticleImage *grey, VecF x, VecF y)
{
    x = vec_minf(vec_maxf(x, vec_setf(0)), vec_setf((float)(grey->width - 1)));
    y = vec_minf(vec_maxf(y, vec_setf(0)), vec_setf((float)(grey->height - 1)));
    const Vec left = MM(min_epi32)(MM(cvttps_epi32)(x), MM(set1_epi32)(grey->width - 2));
    const Vec top = MM(min_epi32)(MM(cvttps_epi32)(y), MM(set1_epi32)(grey->height - 2));
    /* A gather reads four bytes, which must lie within the row. */
    const Vec start = MM(min_epi32)(left, MM(set1_epi32)(grey->width - 4));
    const Vec shift = MM(slli_epi32)(MM(sub_epi32)(left, start), 3);
    const Vec offsets =
        MM(add_epi32)(MM(mullo_epi32)(top, MM(set1_epi32)((int)grey->stride)), start);
    const VecF fx = x - MM(cvtepi32_ps)(left), fy = y - MM(cvtepi32_ps)(top);
    const VecF above = interpolate(MM(srlv_epi32)(vec_gather32(grey->data, offsets), shift), fx);
    const VecF below =
        interpolate(MM(srlv_epi32)(vec_gather32(reticle_image_row(grey, 1), offsets), shift), fx);
    return above + fy * (below - above);
}
