/* Defines the pixels and thresholds of pm2d/maps.h, for the C reference and the CUDA kernels. */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "core/util.h"
#include "edges/gradient.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/maps.h"

/* The number of values that pm2d_noise_bin() can return. */
#define PM2D_NOISE_BINS (2 * UINT8_MAX + 1)

/* Returns the direction of a Sobel gradient, or RETICLE_PM2D_NO_EDGE if its length is below
 * `threshold`. */
RETICLE_INLINE uint8_t pm2d_direction_of(int gx, int gy, int threshold)
{
    const int tangents[7] = PM2D_TANGENTS;
    const int large = max_int(abs(gx), abs(gy)), small = min_int(abs(gx), abs(gy));
    if (large + (3 * small >> 3) < threshold)
        return RETICLE_PM2D_NO_EDGE;
    /* The vector kernels compare in 16-bit lanes, and 32 is the largest factor that keeps a
     * gradient within them. */
    int direction = 0;
    for (int k = 0; k < 7; k++)
        direction += 32 * small > 32 * large * tangents[k] >> 16;
    /* Three reflections take the direction from the first octant to its own. */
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
        const EdgeSobel sobel = edge_sobel(above + x, row + x, below + x);
        out[x] = pm2d_direction_of(sobel.x, sobel.y, threshold);
    }
}

/* Returns a direction's bits in the form that has `n_bins` bins. */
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

/* Converts a contrast in grey levels to a threshold in Sobel units. */
RETICLE_INLINE int pm2d_orient_threshold(float min_contrast)
{
    return (int)ceilf(min_float(max_float(EDGE_SOBEL_STEP_GAIN * min_contrast, 1), INT16_MAX));
}

/* Returns the distance in pixels between two samples of the noise. It is odd, so that the samples
 * do not lock onto a JPEG's blocks. */
RETICLE_INLINE int pm2d_noise_step(int side)
{
    return side / NOISE_SAMPLES_PER_SIDE | 1;
}

/* Returns |a - b - c + d| for the 2x2 block whose top left pixel is (x, y). */
RETICLE_INLINE int pm2d_noise_bin(const ReticleImage *grey, int x, int y)
{
    const uint8_t *top = (const uint8_t *)reticle_image_row(grey, y) + x,
                  *bottom = top + grey->stride;
    return abs(top[0] - top[1] - bottom[0] + bottom[1]);
}

/* Returns the noise's standard deviation, from a histogram of `n` values of pm2d_noise_bin(). */
RETICLE_INLINE float pm2d_noise_of(const int *histogram, int n)
{
    if (n == 0)
        return 0;
    int value = 0, below = 0;
    while (2 * (below + histogram[value]) < n)
        below += histogram[value++];
    /* The median is interpolated within its bin, since for low noise it is only one or two grey
     * levels. */
    const float within = (0.5F * (float)n - (float)below) / (float)histogram[value];
    const float median = value == 0 ? 0.5F * within : (float)value - 0.5F + within;
    /* The sum of four pixels has twice the standard deviation of one, and the median magnitude of a
     * normal variable is 0.6745 standard deviations. */
    return median / (2 * 0.6745F);
}

/* Returns the contrast of the weakest edge at a level, in 8-bit grey levels. That is `given`, or if
 * `given` is 0 a multiple of the level's noise. */
RETICLE_INLINE float pm2d_min_contrast(float given, float noise, int level)
{
    /* Each level halves the noise's standard deviation. */
    const float automatic = CONTRAST_NOISE_FACTOR * ldexpf(noise, -level) *
                            sqrtf(EDGE_SOBEL_VARIANCE_GAIN) / EDGE_SOBEL_STEP_GAIN;
    return given > 0 ? given : max_float(automatic, CONTRAST_MIN_AUTOMATIC);
}
