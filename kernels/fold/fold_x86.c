/* The fold's integer kernels for AVX2 and AVX-512.
 *
 * Pixels of every format are widened to 32-bit lanes, so a vector holds VEC_32 adjacent pixels. One
 * vector of pixels passes through the whole batch in registers, and the projection is read and
 * written once per batch.
 *
 * A batch's sum of 32-bit pixels does not fit a lane. Two sums are kept instead: that of the pixels
 * modulo 2^32, and that of their upper 16 bits. Together they determine the exact sum. */
#include <assert.h>

#include "core/simd.h"
#include "fold/fold_dsp.h"

/* How many pixels ahead every array is prefetched. It affects only speed. */
#define PREFETCH_PIXELS 256

ALWAYS_INLINE size_t size_of(ReticleFormat format)
{
    if (format == RETICLE_FORMAT_U8 || format == RETICLE_FORMAT_S8)
        return 1;
    if (format == RETICLE_FORMAT_U16 || format == RETICLE_FORMAT_S16)
        return 2;
    return 4;
}

ALWAYS_INLINE bool is_signed(ReticleFormat format)
{
    return format >= RETICLE_FORMAT_S8;
}

ALWAYS_INLINE Vec load_pixels(const void *pixels, size_t i, ReticleFormat format)
{
    const uint8_t *at = (const uint8_t *)pixels + i * size_of(format);
    switch (format) {
    case RETICLE_FORMAT_U8:
        return MM(cvtepu8_epi32)(vec_load_quarter(at));
    case RETICLE_FORMAT_S8:
        return MM(cvtepi8_epi32)(vec_load_quarter(at));
    case RETICLE_FORMAT_U16:
        return MM(cvtepu16_epi32)(vec_load_half(at));
    case RETICLE_FORMAT_S16:
        return MM(cvtepi16_epi32)(vec_load_half(at));
    default:
        return vec_load(at);
    }
}

ALWAYS_INLINE void store_pixels(void *pixels, size_t i, Vec v, ReticleFormat format)
{
    uint8_t *at = (uint8_t *)pixels + i * size_of(format);
    if (size_of(format) == 1)
        vec_store_quarter(at, vec_narrow32to8(v));
    else if (size_of(format) == 2)
        vec_store_half(at, vec_narrow32to16(v));
    else
        vec_store(at, v);
}

/* A batch reads more streams than the hardware prefetcher can follow. */
ALWAYS_INLINE void prefetch(const void *plane, size_t i, size_t pixel_size)
{
    __builtin_prefetch((const void *)((uintptr_t)plane + (i + PREFETCH_PIXELS) * pixel_size));
}

ALWAYS_INLINE Vec larger(Vec a, Vec b, ReticleFormat format)
{
    return is_signed(format) ? MM(max_epi32)(a, b) : MM(max_epu32)(a, b);
}

ALWAYS_INLINE Vec smaller(Vec a, Vec b, ReticleFormat format)
{
    return is_signed(format) ? MM(min_epi32)(a, b) : MM(min_epu32)(a, b);
}

static uint64_t sum_lanes(Vec v)
{
    uint32_t lanes[VEC_32];
    uint64_t sum = 0;
    vec_store(lanes, v);
    for (size_t i = 0; i < VEC_32; i++)
        sum += lanes[i];
    return sum;
}

/* Adds upper * 65536 + lower, both signed, to VEC_32 / 2 of the projection's 64-bit sums. */
ALWAYS_INLINE void add_to_sums(int64_t *sum, HalfVec lower, HalfVec upper, ReticleFormat format)
{
    Vec total = MM(cvtepi32_epi64)(lower);
    if (size_of(format) == 4)
        total = MM(add_epi64)(total, MM(slli_epi64)(MM(cvtepi32_epi64)(upper), 16));
    vec_store(sum, MM(add_epi64)(vec_load(sum), total));
}

ALWAYS_INLINE uint64_t add(FoldRun run, const void *const *frames, int n_frames, size_t first,
                           size_t end, const FoldLimits *limits, ReticleFormat format,
                           bool is_limited)
{
    const ReticleSentinel sentinel = limits->range.sentinel;
    assert(first <= end && n_frames <= FOLD_MAX_BATCH);
    const Vec sentinels = MM(set1_epi32)((int)sentinel.value);
    const Vec enabled = MM(set1_epi32)(sentinel.enabled ? -1 : 0);
    const Vec lowest = MM(set1_epi32)(is_signed(format) ? INT32_MIN : 0);
    const Vec lower_limit = MM(set1_epi32)((int)limits->lowest),
              upper_limit = MM(set1_epi32)((int)limits->highest);
    Vec overloads = vec_zero();
    size_t i = first;
    for (; i + VEC_32 <= end; i += VEC_32) {
        prefetch(run.sum, i, sizeof *run.sum);
        prefetch(run.sum, i + VEC_32 / 2, sizeof *run.sum);
        prefetch(run.count, i, sizeof *run.count);
        prefetch(run.max, i, size_of(format));
        Vec lower = vec_zero(), upper = vec_zero();
        Vec count = MM(add_epi32)(vec_load(run.count + i), MM(set1_epi32)(n_frames));
        Vec max = load_pixels(run.max, i, format);
        for (int frame = 0; frame < n_frames; frame++) {
            prefetch(frames[frame], i, size_of(format));
            const Vec pixels = load_pixels(frames[frame], i, format);
            Vec skip = vec_equal32(pixels, sentinels) & enabled;
            if (is_limited) {
                const Vec capped = smaller(pixels, upper_limit, format);
                overloads = MM(sub_epi32)(overloads, ~(vec_equal32(capped, pixels) | skip));
                skip |= ~vec_equal32(larger(capped, lower_limit, format), pixels);
            }
            const Vec kept = pixels & ~skip;
            count = MM(add_epi32)(count, skip);
            max = larger(max, kept | (skip & lowest), format);
            lower = MM(add_epi32)(lower, kept);
            if (size_of(format) == 4)
                upper = MM(add_epi32)(upper, is_signed(format) ? MM(srai_epi32)(kept, 16)
                                                               : MM(srli_epi32)(kept, 16));
        }
        lower = MM(sub_epi32)(lower, MM(slli_epi32)(upper, 16));
        add_to_sums(run.sum + i, vec_low_half(lower), vec_low_half(upper), format);
        add_to_sums(run.sum + i + VEC_32 / 2, vec_high_half(lower), vec_high_half(upper), format);
        vec_store(run.count + i, count);
        store_pixels(run.max, i, max, format);
    }
    const uint64_t n_overloads = is_limited ? sum_lanes(overloads) : 0;
    if (i == end)
        return n_overloads;
    return n_overloads + fold_dsp_c.add[format](run, frames, n_frames, i, end, limits);
}

ALWAYS_INLINE void merge(FoldRun run, FoldRun other, size_t first, size_t end, ReticleFormat format)
{
    size_t i = first;
    for (; i + VEC_32 <= end; i += VEC_32) {
        for (size_t at = i; at < i + VEC_32; at += VEC_32 / 2)
            vec_store(run.sum + at,
                      MM(add_epi64)(vec_load(run.sum + at), vec_load(other.sum + at)));
        vec_store(run.count + i, MM(add_epi32)(vec_load(run.count + i), vec_load(other.count + i)));
        store_pixels(
            run.max, i,
            larger(load_pixels(run.max, i, format), load_pixels(other.max, i, format), format),
            format);
    }
    fold_dsp_c.merge[format](run, other, i, end);
}

#define DEFINE_KERNELS(FORMAT)                                                                    \
    static uint64_t add_##FORMAT(FoldRun run, const void *const *frames, int n_frames,            \
                                 size_t first, size_t end, const FoldLimits *limits)              \
    {                                                                                             \
        if (limits->has_lower || limits->has_upper)                                               \
            return add(run, frames, n_frames, first, end, limits, RETICLE_FORMAT_##FORMAT, true); \
        return add(run, frames, n_frames, first, end, limits, RETICLE_FORMAT_##FORMAT, false);    \
    }                                                                                             \
                                                                                                  \
    static void merge_##FORMAT(FoldRun run, FoldRun other, size_t first, size_t end)              \
    {                                                                                             \
        merge(run, other, first, end, RETICLE_FORMAT_##FORMAT);                                   \
    }

DEFINE_KERNELS(U8)
DEFINE_KERNELS(U16)
DEFINE_KERNELS(U32)
DEFINE_KERNELS(S8)
DEFINE_KERNELS(S16)
DEFINE_KERNELS(S32)

void TIER(fold_dsp_init)(FoldDsp *dsp)
{
    const FoldAdd adds[] = {add_U8, add_U16, add_U32, add_S8, add_S16, add_S32};
    const FoldMerge merges[] = {merge_U8, merge_U16, merge_U32, merge_S8, merge_S16, merge_S32};
    for (int format = 0; format < RETICLE_N_INTEGER_FORMATS; format++) {
        dsp->add[format] = dsp->add_unlimited[format] = adds[format];
        dsp->merge[format] = merges[format];
    }
}
