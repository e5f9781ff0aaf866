/* Stretches or shrinks rows of grey pixels, with a Catmull-Rom filter. */
#pragma once

#include "core/image.h"

/* Weights are in units of 2^-RESAMPLE_BITS. */
#define RESAMPLE_BITS 12

/* The filter for each pixel of an output row. All zeros is a resampler that holds nothing. */
typedef struct {
    int n_out;
    int n_taps;       /* for each output pixel; a multiple of 4, unless the row is shorter */
    int *first;       /* each output pixel's first input pixel */
    int16_t *weights; /* in the order of resampler_weight() */
} Resampler;

/* Returns where the weight of an output pixel's tap lies. Taps come in groups of four. A group has
 * one row of pairs for its taps 0 and 2, and one for 1 and 3, which is how a vector splits four
 * bytes. */
static inline int16_t *resampler_weight(const Resampler *resampler, ptrdiff_t x, int tap)
{
    const ptrdiff_t row = tap / 4 * 2 + tap % 2;
    return resampler->weights + 2 * (row * resampler->n_out + x) + tap / 2 % 2;
}

/* Returns where a coordinate lies after its row is stretched by `factor`. The row's left edge, at
 * -0.5, stays where it is. */
static inline double resample_coordinate(double x, double factor)
{
    return (x + 0.5) * factor - 0.5;
}

bool resampler_init(Resampler *resampler, int n_in, int n_out, double factor, ReticleError *error);
void resampler_clear(Resampler *resampler);
