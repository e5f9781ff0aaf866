/* The plain C definitions of the row kernels in camera_dsp.h. camera_c.c compiles them as the
 * reference. camera_simd.c compiles them again for each instruction set, for the compiler to
 * vectorise. */
#pragma once

#include "camera/camera_dsp.h"

ALWAYS_INLINE int sample_at(bool is_deep, const void *row, ptrdiff_t x)
{
    return is_deep ? ((const UnalignedU16 *)row)[x] : ((const uint8_t *)row)[x];
}

ALWAYS_INLINE void store_mixed(bool is_deep, void *row, ptrdiff_t x, int32_t sum)
{
    if (is_deep)
        ((UnalignedU16 *)row)[x] = (uint16_t)clamp_int(sum >> MIX_BITS, 0, UINT16_MAX);
    else
        ((uint8_t *)row)[x] = (uint8_t)clamp_int(sum >> MIX_BITS, 0, UINT8_MAX);
}

ALWAYS_INLINE void mix_packed(bool is_deep, const void *in, int step, MixWeights how, void *out,
                              int n)
{
    INDEPENDENT_ITERATIONS
    for (ptrdiff_t x = 0; x < n; x++) {
        int32_t sum = how.bias;
        for (int k = 0; k < step; k++)
            sum += how.weights[k] * sample_at(is_deep, in, x * step + k);
        store_mixed(is_deep, out, x, sum);
    }
}

static inline void mix_packed8(const void *in, int step, MixWeights how, void *out, int n)
{
    if (step == 2)
        mix_packed(false, in, 2, how, out, n);
    else if (step == 3)
        mix_packed(false, in, 3, how, out, n);
    else
        mix_packed(false, in, 4, how, out, n);
}

static inline void mix_packed16(const void *in, int step, MixWeights how, void *out, int n)
{
    mix_packed(true, in, 4, how, out, n);
}

ALWAYS_INLINE void mix_planar(bool is_deep, const void *const in[3], MixWeights how, void *out,
                              int n)
{
    const void *a = in[0], *b = in[1], *c = in[2];
    INDEPENDENT_ITERATIONS
    for (ptrdiff_t x = 0; x < n; x++)
        store_mixed(is_deep, out, x,
                    how.bias + how.weights[0] * sample_at(is_deep, a, x) +
                        how.weights[1] * sample_at(is_deep, b, x) +
                        how.weights[2] * sample_at(is_deep, c, x));
}

static inline void mix_planar8(const void *const in[3], MixWeights how, void *out, int n)
{
    mix_planar(false, in, how, out, n);
}

static inline void mix_planar16(const void *const in[3], MixWeights how, void *out, int n)
{
    mix_planar(true, in, how, out, n);
}

ALWAYS_INLINE int32_t bayer_sum(bool is_deep, const void *above, const void *row, const void *below,
                                MixWeights how, ptrdiff_t x)
{
    const int horizontal = sample_at(is_deep, row, x - 1) + sample_at(is_deep, row, x + 1);
    const int vertical = sample_at(is_deep, above, x) + sample_at(is_deep, below, x);
    const int diagonal = sample_at(is_deep, above, x - 1) + sample_at(is_deep, above, x + 1) +
                         sample_at(is_deep, below, x - 1) + sample_at(is_deep, below, x + 1);
    return how.bias + how.weights[0] * sample_at(is_deep, row, x) + how.weights[1] * horizontal +
           how.weights[2] * vertical + how.weights[3] * diagonal;
}

ALWAYS_INLINE void mix_bayer(bool is_deep, const void *const in[3], const MixWeights how[2],
                             void *out, int n)
{
    const void *above = in[0], *row = in[1], *below = in[2];
    const MixWeights even = how[0], odd = how[1];
    INDEPENDENT_ITERATIONS
    for (int x = 0; x < n; x++) {
        MixWeights own = even;
        for (int k = 0; k < 4; k++)
            own.weights[k] = (int16_t)(x & 1 ? odd.weights[k] : even.weights[k]);
        store_mixed(is_deep, out, x, bayer_sum(is_deep, above, row, below, own, x));
    }
}

static inline void mix_bayer8(const void *const in[3], const MixWeights how[2], void *out, int n)
{
    mix_bayer(false, in, how, out, n);
}

static inline void mix_bayer16(const void *const in[3], const MixWeights how[2], void *out, int n)
{
    mix_bayer(true, in, how, out, n);
}

ALWAYS_INLINE uint8_t blend(int nearer, int farther)
{
    return (uint8_t)((3 * nearer + farther + 2) >> 2);
}

ALWAYS_INLINE void blend_samples(const uint8_t *nearer, const uint8_t *farther, int step,
                                 uint8_t *out, int n)
{
    INDEPENDENT_ITERATIONS
    for (ptrdiff_t x = 0; x < n; x++)
        out[x] = blend(nearer[x * step], farther[x * step]);
}

static inline void blend_rows(const uint8_t *nearer, const uint8_t *farther, int step, uint8_t *out,
                              int n)
{
    if (step == 1)
        blend_samples(nearer, farther, 1, out, n);
    else if (step == 2)
        blend_samples(nearer, farther, 2, out, n);
    else
        blend_samples(nearer, farther, 4, out, n);
}

static inline void double_row(const uint8_t *in, bool is_cosited, uint8_t *out, int n)
{
    if (is_cosited) {
        INDEPENDENT_ITERATIONS
        for (ptrdiff_t x = 0; x < n; x++) {
            out[2 * x] = in[x];
            out[2 * x + 1] = (uint8_t)((in[x] + in[x + 1] + 1) >> 1);
        }
        return;
    }
    INDEPENDENT_ITERATIONS
    for (ptrdiff_t x = 0; x < n; x++) {
        out[2 * x] = blend(in[x], in[x - 1]);
        out[2 * x + 1] = blend(in[x], in[x + 1]);
    }
}

ALWAYS_INLINE void resample_row(bool is_deep, Resampler resampler, int n_taps, const void *in,
                                void *out)
{
    for (ptrdiff_t x = 0; x < resampler.n_out; x++) {
        const ptrdiff_t first = resampler.first[x];
        int32_t sum = 1 << (MIX_BITS - 1);
        for (int k = 0; k < n_taps; k++)
            sum += *resampler_weight(&resampler, x, k) * sample_at(is_deep, in, first + k);
        store_mixed(is_deep, out, x, sum);
    }
}

/* The common numbers of taps get loops of their own, which the compiler unrolls. */
ALWAYS_INLINE void resample(bool is_deep, const Resampler *resampler, const void *in, void *out)
{
    if (resampler->n_taps == 4)
        resample_row(is_deep, *resampler, 4, in, out);
    else if (resampler->n_taps == 8)
        resample_row(is_deep, *resampler, 8, in, out);
    else
        resample_row(is_deep, *resampler, resampler->n_taps, in, out);
}

static inline void resample8(const Resampler *resampler, const void *in, void *out)
{
    resample(false, resampler, in, out);
}

static inline void resample16(const Resampler *resampler, const void *in, void *out)
{
    resample(true, resampler, in, out);
}
