/* What pose_simd.c needs of NEON. A vector holds the window of one feature. */
#pragma once

#include "core/simd.h"
#include "pm2d/maps.h"
#include "pm2d/pm2d_dsp.h"

/* So many features' agreement fits the byte counters. */
#define FEATURES_PER_ROUND (UINT8_MAX / PM2D_FULL_AGREEMENT)

static void window(const uint32_t *origin, const Pm2dWindowFeatures *features, uint16_t sums[16])
{
    static const uint8_t agreement[16] = PM2D_AGREEMENT;
    const Vec table = vec_load(agreement),
              bias = vdupq_n_u8((uint8_t)(PM2D_AGREEMENT_CENTRE - features->turn)),
              mask = vdupq_n_u8(features->mask), no_edge = vdupq_n_u8(RETICLE_PM2D_NO_EDGE);
    uint16x8_t left = vdupq_n_u16(0), right = left;
    for (int first = 0; first < features->n; first += FEATURES_PER_ROUND) {
        const int end = min_int(first + FEATURES_PER_ROUND, features->n);
        Vec counters = vec_zero();
        for (int i = first; i < end; i++) {
            const Vec found = vec_load(origin + features->offsets[i]);
            const Vec difference = (found + bias - vld1q_dup_u8(features->directions + i)) & mask;
            /* An index past the table selects 0. */
            counters += vqtbl1q_u8(table, difference | (found & no_edge));
        }
        left = vaddw_u8(left, vget_low_u8(counters));
        right = vaddw_high_u8(right, counters);
    }
    vst1q_u16(sums, left);
    vst1q_u16(sums + VEC_16, right);
}

/* Between the byte at each offset and the one after it. */
ALWAYS_INLINE VecF interpolate(const uint8_t *row, int32x4_t offsets, VecF fraction)
{
    const uint32x4_t pairs = vmovl_u16(
        (uint16x4_t){*(const LooseU16 *)(row + offsets[0]), *(const LooseU16 *)(row + offsets[1]),
                     *(const LooseU16 *)(row + offsets[2]), *(const LooseU16 *)(row + offsets[3])});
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
