/* The row kernels of a ReticleConverter. All their arithmetic is in integers, so every tier gives
 * the same bits. In each pair of functions, the first is for U8 samples and the second for U16. */
#pragma once

#include <stdbool.h>

#include "camera/resample.h"
#include "core/util.h"

/* Weights are in units of 2^-MIX_BITS. With RETICLE_MAX_MIX_GAIN, a weight then fits 16 bits and a
 * weighted sum of U16 samples fits 32. */
#define MIX_BITS 12
_Static_assert(MIX_BITS == RESAMPLE_BITS, "mixing and resampling share their rounding");

/* A grey value is (bias + the sum of weights[k] * sample k) >> MIX_BITS, clipped. */
typedef struct {
    int16_t weights[4];
    int32_t bias;
} MixWeights;

typedef struct {
    /* Mixes the `step` samples of each of `n` pixels. `step` is 2, 3 or 4 for U8, and 4 for U16. */
    void (*mix_packed[2])(const void *in, int step, MixWeights how, void *out, int n);

    /* Mixes three rows. */
    void (*mix_planar[2])(const void *const in[3], MixWeights how, void *out, int n);

    /* Mixes the 3x3 neighbourhoods of `n` pixels of a Bayer mosaic. `in` is the rows above, at and
     * below them, which are read from index -1 to n. how[0] is for the even pixels and how[1] for
     * the odd ones. Their four samples are the pixel itself, and the sums of its horizontal, its
     * vertical and its diagonal neighbours. */
    void (*mix_bayer[2])(const void *const in[3], const MixWeights how[2], void *out, int n);

    /* Takes `n` U8 samples that lie `step` (1, 2 or 4) apart from each of two rows, and blends them
     * with weights of 3/4 and 1/4. */
    void (*blend_rows)(const uint8_t *nearer, const uint8_t *farther, int step, uint8_t *out,
                       int n);

    /* Interpolates `n` chroma samples linearly into 2 * n. `in` is read from index -1 to n. */
    void (*double_row)(const uint8_t *in, bool is_cosited, uint8_t *out, int n);

    /* Resamples one row of grey pixels. */
    void (*resample[2])(const Resampler *resampler, const void *in, void *out);
} CameraDsp;

extern const CameraDsp camera_dsp_c;
extern const CameraDsp camera_dsp_neon, camera_dsp_avx2, camera_dsp_avx512;

/* Returns the kernels of the highest tier in use. */
const CameraDsp *camera_dsp_choose(void);
