/* Bilinear sampling of a U8 image at one point per lane, as edge_sample() defines it. The image is
 * at least 4 by 2 pixels. Unless `near_border`, every point has x from 0 to width - 4, and y from 0
 * to height - 2. */
#pragma once

#include "core/image.h"
#include "core/simd.h"

#ifdef __aarch64__

/* Interpolates between the byte at each offset and the byte after it. */
ALWAYS_INLINE VecF interpolate(const uint8_t *row, int32x4_t offsets, VecF fraction)
{
    const uint32x4_t pairs = vmovl_u16((uint16x4_t){
        *(const UnalignedU16 *)(row + offsets[0]), *(const UnalignedU16 *)(row + offsets[1]),
        *(const UnalignedU16 *)(row + offsets[2]), *(const UnalignedU16 *)(row + offsets[3])});
    const VecF left = vcvtq_f32_u32(pairs & 0xff), right = vcvtq_f32_u32(pairs >> 8);
    return left + fraction * (right - left);
}

ALWAYS_INLINE VecF sample(const ReticleImage *grey, VecF x, VecF y, bool near_border)
{
    if (near_border) {
        x = vec_minf(vec_maxf(x, vec_setf(0)), vec_setf((float)(grey->width - 1)));
        y = vec_minf(vec_maxf(y, vec_setf(0)), vec_setf((float)(grey->height - 1)));
    }
    const int32x4_t left = vminq_s32(vcvtq_s32_f32(x), vdupq_n_s32(grey->width - 2)),
                    top = vminq_s32(vcvtq_s32_f32(y), vdupq_n_s32(grey->height - 2));
    const int32x4_t offsets = vmlaq_n_s32(left, top, (int32_t)grey->stride);
    const VecF fx = x - vcvtq_f32_s32(left), fy = y - vcvtq_f32_s32(top);
    const VecF above = interpolate(grey->data, offsets, fx),
               below = interpolate(reticle_image_row(grey, 1), offsets, fx);
    return above + fy * (below - above);
}

#else /* x86 */

#if VEC_BYTES == 64
/* Loads the four bytes at each offset, from one row and from the next. */
ALWAYS_INLINE void fetch(const ReticleImage *grey, Vec offsets, Vec *upper, Vec *lower)
{
    *upper = _mm512_i32gather_epi32(offsets, grey->data, 1);
    *lower = _mm512_i32gather_epi32(offsets, reticle_image_row(grey, 1), 1);
}
#else
/* Gathers eight words. Broadcasts and blends take half the micro-operations of the gather
 * instruction on AMD processors. */
ALWAYS_INLINE Vec fetch_row(const uint8_t *row, const int32_t at[8])
{
    Vec v[8];
    for (int k = 0; k < 8; k++)
        v[k] = _mm256_set1_epi32(*(const UnalignedS32 *)(row + at[k]));
    return _mm256_blend_epi32(_mm256_blend_epi32(_mm256_blend_epi32(v[0], v[1], 0x02),
                                                 _mm256_blend_epi32(v[2], v[3], 0x08), 0x0c),
                              _mm256_blend_epi32(_mm256_blend_epi32(v[4], v[5], 0x20),
                                                 _mm256_blend_epi32(v[6], v[7], 0x80), 0xc0),
                              0xf0);
}

ALWAYS_INLINE void fetch(const ReticleImage *grey, Vec offsets, Vec *upper, Vec *lower)
{
    int32_t at[8];
    vec_store(at, offsets);
    __asm__("" : "+m"(at)); /* keeps the compiler from extracting the lanes one by one */
    *upper = fetch_row(grey->data, at);
    *lower = fetch_row(reticle_image_row(grey, 1), at);
}
#endif

/* Interpolates between the two lowest bytes of each lane. */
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

#endif
