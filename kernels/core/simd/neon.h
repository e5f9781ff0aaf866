/* The vector operations of core/simd.h for NEON. The operations have the names and meanings that
 * core/simd/x86.h documents; only those that the shared kernels use are defined. */
#pragma once

#include <arm_neon.h>
#include <stdbool.h>

#include "core/util.h"

#define VEC_BYTES 16
#define VEC_16 8
#define VEC_32 4
#define TIER(name) name##_neon
typedef uint8x16_t Vec;
typedef float32x4_t VecF;

#define vec_zero() vdupq_n_u8(0)
#define vec_load(p) vld1q_u8((const uint8_t *)(p))
#define vec_store(p, v) vst1q_u8((uint8_t *)(p), v)
#define vec_keep_in_register(v) ((void)0)
#define vec_xor3(a, b, c) ((a) ^ (b) ^ (c))
#define vec_majority(a, b, c) vbslq_u8((a) ^ (b), c, a)
#define vec_stream(p, v) vec_store(p, v)
#define vec_fence() ((void)0)
#define vec_repeat_shuffled(bytes, indices) vqtbl1q_u8(vec_load(bytes), vec_load(indices))
#define vec_any(v) (vmaxvq_u32(vreinterpretq_u32_u8(v)) != 0)
#define vec_top_bits(v) vec_nonzero_bytes((v)&0x80)
#define vec_add8(a, b) vaddq_u8(a, b)
#define vec_bit8(v, bit) (vshlq_u8(v, vdupq_n_s8((int8_t)(-(bit)))) & vdupq_n_u8(1))

/* Operations on unsigned 16-bit lanes. */
#define VEC_ON16(operation, a, b) \
    vreinterpretq_u8_u16(operation(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)))
#define vec_set16(value) vreinterpretq_u8_u16(vdupq_n_u16(value))
#define vec_add16(a, b) VEC_ON16(vaddq_u16, a, b)
#define vec_saturated_sub16(a, b) VEC_ON16(vqsubq_u16, a, b)
#define vec_min16(a, b) VEC_ON16(vminq_u16, a, b)
#define vec_max16(a, b) VEC_ON16(vmaxq_u16, a, b)
#define vec_high_product16(a, b) VEC_ON16(high_product, a, b)
#define vec_narrow16to8(v) vmovn_u16(vreinterpretq_u16_u8(v))
#define vec_store_half(p, v) vst1_u8(p, v)

#define vec_setf(value) vdupq_n_f32(value)
#define vec_loadf(p) vld1q_f32(p)
#define vec_storef(p, v) vst1q_f32(p, v)
#define vec_loadf_from16(p) vcvtq_f32_u32(vmovl_u16(vld1_u16(p)))
#define vec_loadf_from8(p) \
    vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(*(const UnalignedU32 *)(p))))))
#define vec_lowest_itemf(v, bits) vcvtq_f32_u32(vreinterpretq_u32_u8(v) & ((1U << (bits)) - 1))
#define vec_highest_itemf(v, bits) vcvtq_f32_u32(vreinterpretq_u32_u8(v) >> (32 - (bits)))
#define vec_mul_addf(a, b, c) vfmaq_f32(c, a, b)
#define vec_absf(v) vabsq_f32(v)
#define vec_minf(a, b) vminq_f32(a, b)
#define vec_maxf(a, b) vmaxq_f32(a, b)
#define vec_largestf(v) vmaxvq_f32(v)
#define vec_greaterf(a, b) vreinterpretq_u8_u32(vcgtq_f32(a, b))
#define vec_selectf(mask, a, b) vbslq_f32(vreinterpretq_u32_u8(mask), a, b)

ALWAYS_INLINE uint16x8_t high_product(uint16x8_t a, uint16x8_t b)
{
    return vuzp2q_u16(vreinterpretq_u16_u32(vmull_u16(vget_low_u16(a), vget_low_u16(b))),
                      vreinterpretq_u16_u32(vmull_high_u16(a, b)));
}

ALWAYS_INLINE Vec vec_pair_products(Vec bytes, Vec taps)
{
    const uint16x8_t pairs = vreinterpretq_u16_u8(bytes);
    const int16x8_t both = vreinterpretq_s16_u8(taps);
    return vreinterpretq_u8_s16(vmlaq_s16(
        vmulq_s16(vreinterpretq_s16_u16(pairs & 0xff), vshrq_n_s16(vshlq_n_s16(both, 8), 8)),
        vreinterpretq_s16_u16(pairs >> 8), vshrq_n_s16(both, 8)));
}

ALWAYS_INLINE Vec vec_zip_saturated(Vec even, Vec odd)
{
    const uint8x8x2_t both =
        vzip_u8(vqmovun_s16(vreinterpretq_s16_u8(even)), vqmovun_s16(vreinterpretq_s16_u8(odd)));
    return vcombine_u8(both.val[0], both.val[1]);
}

ALWAYS_INLINE Vec vec_join_itemsf(const VecF *items, int n)
{
    const uint32x4_t high = vdupq_n_u32((1U << 32 / n) - 1);
    uint32x4_t lanes = vminq_u32(vcvtnq_u32_f32(items[0]), high);
    for (int i = 1; i < n; i++)
        lanes |= vminq_u32(vcvtnq_u32_f32(items[i]), high) << (i * 32 / n);
    return vreinterpretq_u8_u32(lanes);
}

/* Returns a mask in which bit k is set if byte k is not 0. */
ALWAYS_INLINE uint64_t vec_nonzero_bytes(Vec v)
{
    const Vec bits = vtstq_u8(v, v) & vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    return vaddv_u8(vget_low_u8(bits)) | (uint64_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

/* Interleaves items of 1, 2 or 4 bytes: a0 b0 a1 b1 ... */
ALWAYS_INLINE void vec_zip(int item_bytes, Vec a, Vec b, Vec *first, Vec *second)
{
    if (item_bytes == 1) {
        *first = vzip1q_u8(a, b);
        *second = vzip2q_u8(a, b);
    } else if (item_bytes == 2) {
        *first = VEC_ON16(vzip1q_u16, a, b);
        *second = VEC_ON16(vzip2q_u16, a, b);
    } else {
        const uint32x4_t a32 = vreinterpretq_u32_u8(a), b32 = vreinterpretq_u32_u8(b);
        *first = vreinterpretq_u8_u32(vzip1q_u32(a32, b32));
        *second = vreinterpretq_u8_u32(vzip2q_u32(a32, b32));
    }
}

/* Splits two vectors' worth of bytes into the even and the odd ones. */
ALWAYS_INLINE void vec_load_unzipped(const uint8_t *bytes, Vec *even, Vec *odd)
{
    const uint8x16x2_t both = vld2q_u8(bytes);
    *even = both.val[0];
    *odd = both.val[1];
}

ALWAYS_INLINE void vec_swap_bits(Vec v[8], int distance, uint8_t mask)
{
#pragma GCC unroll 8
    for (int k = 0; k < 8; k++) {
        if (k & distance)
            continue;
        const Vec low = v[k], high = v[k + distance];
        v[k] = vbslq_u8(vdupq_n_u8(mask), low, high << distance);
        v[k + distance] = vbslq_u8(vdupq_n_u8(mask), low >> distance, high);
    }
}
