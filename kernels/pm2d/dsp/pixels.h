/* The definitions of the maps' pixels and thresholds, for the C reference and the CUDA kernels. */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "core/util.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/maps.h"

#define PM2D_NOISE_BINS (2 * UINT8_MAX + 1)

RETICLE_INLINE uint8_t pm2d_direction_of(int gx, int gy, int threshold)
{
    const int tangents[7] = PM2D_TANGENTS;
    const int large = max_int(abs(gx), abs(gy)), small = min_int(abs(gx), abs(gy));
    if (large + (3 * small >> 3) < threshold)
        return RETICLE_PM2D_NO_EDGE;
    /* The factor 32 is the most that keeps a gradient within 16 bits. */
    int direction = 0;
    for (int k = 0; k < 7; k++)
        direction += 32 * small > 32 * large * tangents[k] >> 16;
    /* From the first octant to the right one, by three mirrors. */
    if (abs(gy) > abs(gx))
        direction = 15 - direction;
    if (gx < 0)
        direction = 31 - direction;
    if (gy < 0)
        direction = 63 - direction;
    return (uint8_t)direction;
}

RETICLE_INLINE void pm2d_orient(const uint8_t *above, const uint8_t *row, const uint8_t *below,
                                uint8_t *out, int n, int threshold)
{
    for (int x = 0; x < n; x++) {
        const int gx = above[x + 1] - above[x - 1] + 2 * (row[x + 1] - row[x - 1]) + below[x + 1] -
                       below[x - 1];
        const int gy =
            below[x - 1] - above[x - 1] + 2 * (below[x] - above[x]) + below[x + 1] - above[x + 1];
        out[x] = pm2d_direction_of(gx, gy, threshold);
    }
}

RETICLE_INLINE unsigned pm2d_bits_of(int direction, int n_bins, bool neighbours)
{
    if (direction & RETICLE_PM2D_NO_EDGE)
        return 0;
    const int bin = pm2d_bin(direction);
    unsigned bits = 1U << bin % n_bins;
    if (neighbours)
        bits |= 1U << (bin + 1) % n_bins | 1U << (bin + 15) % n_bins;
    return bits;
}

/* In Sobel units. */
RETICLE_INLINE int pm2d_orient_threshold(float min_contrast)
{
    return (int)ceilf(min_float(max_float(4 * min_contrast, 1), INT16_MAX));
}

/* From one sample of the noise to the next. Odd steps do not lock onto a JPEG's blocks. */
RETICLE_INLINE int pm2d_noise_step(int side)
{
    return side / NOISE_SAMPLES_PER_SIDE | 1;
}

RETICLE_INLINE int pm2d_noise_bin(const ReticleImage *grey, int x, int y)
{
    const uint8_t *top = (const uint8_t *)reticle_image_row(grey, y) + x,
                  *bottom = top + grey->stride;
    return abs(top[0] - top[1] - bottom[0] + bottom[1]);
}

RETICLE_INLINE float pm2d_noise_of(const int *histogram, int n)
{
    if (n == 0)
        return 0;
    int value = 0, below = 0;
    while (2 * (below + histogram[value]) < n)
        below += histogram[value++];
    /* Interpolated, since low noise has a median of only one or two grey levels. */
    const float within = (0.5F * (float)n - (float)below) / (float)histogram[value];
    const float median = value == 0 ? 0.5F * within : (float)value - 0.5F + within;
    /* The sum has twice a pixel's deviation, and a normal variable's median size is 0.6745. */
    return median / (2 * 0.6745F);
}

/* The weakest edge of a level. `given` is in the grey planes' levels, or 0 to go by the noise. */
RETICLE_INLINE float pm2d_min_contrast(float given, float noise, int level)
{
    /* Each level halves the noise. Sobel multiplies it by sqrt(12), and a step by 4. */
    const float automatic = CONTRAST_NOISE_FACTOR * ldexpf(noise, -level) * sqrtf(12) / 4;
    return given > 0 ? given : max_float(automatic, CONTRAST_MIN_AUTOMATIC);
}
