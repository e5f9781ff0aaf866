/* Stretches or shrinks rows of grey pixels, with a Catmull-Rom filter. */
#pragma once

#include "core/image.h"

/* The filter for each pixel of an output row. All zeros is a resampler that holds nothing. */
typedef struct {
    int n_out;
    int n_taps;       /* for each output pixel */
    int *first;       /* each output pixel's first input pixel */
    int16_t *weights; /* each output pixel's `n_taps` weights */
} Resampler;

/* Returns where a coordinate lies after its row is stretched by `factor`. The row's left edge, at
 * -0.5, stays where it is. */
static inline double resample_coordinate(double x, double factor)
{
    return (x + 0.5) * factor - 0.5;
}

bool resampler_init(Resampler *resampler, int n_in, int n_out, double factor, ReticleError *error);
void resampler_clear(Resampler *resampler);

/* Resamples one row of U8 or U16 pixels. */
void resampler_run(const Resampler *resampler, ReticleFormat format, const void *in, void *out);
