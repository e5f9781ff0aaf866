/* Picks the pixels of a row that may be hot. It is plain C that the compiler vectorises: in
 * defects.c for the baseline, and in candidates_simd.c for each wider instruction set. */
#pragma once

#include <math.h>

#include "core/util.h"
#include "fold/projection.h"
#include "mask/tuning.h"

/* Sets each of `candidates` to 0 or 1. `sums` is scratch, with room for one more at either end. */
typedef void FindCandidates(const ReticleProjection *projection, int y, const uint8_t *mask_row,
                            float *sums, uint8_t *candidates);
FindCandidates mask_find_candidates_neon, mask_find_candidates_avx2, mask_find_candidates_avx512;

/* Reads the sums of a row in single precision, with -inf for masked pixels. */
static inline void read_sums(const ReticleProjection *projection, int y, const uint8_t *mask_row,
                             float *restrict sums)
{
    const size_t width = (size_t)projection->width, first = (size_t)y * width;
    if (reticle_format_info(projection->format)->is_integer) {
        /* SSE2 and AVX2 have no vector conversion from 64-bit integers. */
        const uint64_t *whole = (const uint64_t *)projection->sum + first;
        for (size_t x = 0; x < width; x++)
            sums[x] = (float)((double)(int32_t)(whole[x] >> 31) * 0x1p31 +
                              (int32_t)(whole[x] & INT32_MAX));
    } else {
        const double *real = reticle_projection_float_sums(projection) + first;
        for (size_t x = 0; x < width; x++)
            sums[x] = (float)real[x];
    }
    for (size_t x = 0; x < width; x++)
        sums[x] = mask_row[x] ? -INFINITY : sums[x];
    sums[-1] = sums[width] = -INFINITY;
}

/* A hot pixel's sum exceeds those beside it by a third of HOT_DEVIATIONS, even if they are high by
 * chance, and by more than they differ. */
static inline void find_candidates(const ReticleProjection *projection, int y,
                                   const uint8_t *mask_row, float *sums,
                                   uint8_t *restrict candidates)
{
    const int width = projection->width;
    const float threshold = (float)(HOT_DEVIATIONS * HOT_DEVIATIONS / 9);
    read_sums(projection, y, mask_row, sums);
    for (int x = 0; x < width; x++) {
        const float beside = max_float(sums[x - 1], sums[x + 1]), step = sums[x] - beside,
                    difference = fabsf(sums[x - 1] - sums[x + 1]);
        candidates[x] = (step * fabsf(step) > threshold * (fabsf(beside) + 1)) &
                        ((step > difference) | (difference == INFINITY));
    }
}
