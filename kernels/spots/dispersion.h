/* The definitions of a valid pixel, a strong pixel and a frame's totals, for the CPU and the GPU.
 */
#pragma once

#include <math.h>

#include "core/pixel.h"
#include "core/validrange.h"

/* A frame, with all that decides which of its pixels are strong. */
typedef struct {
    ReticleImage image;
    const uint8_t *mask; /* one byte per pixel, not 0 to leave it out; or NULL */
    ReticleValidRange range;
    bool sentinel_is_overload;
    int radius;
    double sigma_background, sigma_strong, gain;
} SpotFrame;

/* The number of a window's valid pixels, their sum, and the sum of their squares. */
typedef struct {
    double n, sum, squares;
} SpotWindow;

/* The total is `whole` + `fraction` / SPOT_FRACTION_UNIT. Integers give the same sum in any order,
 * also for a floating-point frame. */
typedef struct {
    int64_t whole, fraction;
    int64_t n_overloads;
} SpotTotals;

#define SPOT_FRACTION_UNIT 0x1p30
/* With this limit on a pixel's share of the total, RETICLE_MAX_PIXELS cannot overflow it. */
#define SPOT_MAX_SUMMAND 0x1p32

ALWAYS_INLINE bool spot_is_masked(const SpotFrame *frame, int x, int y)
{
    return frame->mask && frame->mask[(size_t)y * (size_t)frame->image.width + (size_t)x];
}

ALWAYS_INLINE double spot_raw_value(const SpotFrame *frame, ReticleFormat format, int x, int y)
{
    return pixel_read(format, reticle_image_row(&frame->image, y), x);
}

/* Returns the sums of a window of one pixel, which are 0 outside the frame. */
ALWAYS_INLINE SpotWindow spot_pixel(const SpotFrame *frame, ReticleFormat format, int x, int y)
{
    if (!reticle_rect_contains(reticle_image_bounds(&frame->image), x, y) ||
        spot_is_masked(frame, x, y))
        return RETICLE_VALUE(SpotWindow, 0, 0, 0);
    const double value = spot_raw_value(frame, format, x, y);
    if (!reticle_is_valid(frame->range, value))
        return RETICLE_VALUE(SpotWindow, 0, 0, 0);
    return RETICLE_VALUE(SpotWindow, 1, value, value * value);
}

/* Sums of squares beyond 2^53 are rounded, so the order of the additions is part of the definition:
 * along the rows first, and each time the centre and then the pairs from the outermost inwards. It
 * is the order of SciPy's correlate1d, so a NumPy version gives the same bits. */
ALWAYS_INLINE SpotWindow spot_add_pair(SpotWindow sums, SpotWindow before, SpotWindow after)
{
    return RETICLE_VALUE(SpotWindow, sums.n + (before.n + after.n),
                         sums.sum + (before.sum + after.sum),
                         sums.squares + (before.squares + after.squares));
}

ALWAYS_INLINE SpotWindow spot_row_sums(const SpotFrame *frame, ReticleFormat format, int x, int y)
{
    SpotWindow sums = spot_pixel(frame, format, x, y);
    for (int dx = frame->radius; dx > 0; dx--)
        sums = spot_add_pair(sums, spot_pixel(frame, format, x - dx, y),
                             spot_pixel(frame, format, x + dx, y));
    return sums;
}

ALWAYS_INLINE SpotWindow spot_window(const SpotFrame *frame, ReticleFormat format, int x, int y)
{
    SpotWindow sums = spot_row_sums(frame, format, x, y);
    for (int dy = frame->radius; dy > 0; dy--)
        sums = spot_add_pair(sums, spot_row_sums(frame, format, x, y - dy),
                             spot_row_sums(frame, format, x, y + dy));
    return sums;
}

/* In the next three functions, the root of a negative number is NaN, which fails the comparison. */
ALWAYS_INLINE bool spot_stands_out(const SpotFrame *frame, double n, double sum, double value)
{
    return n * value - sum > frame->sigma_strong * sqrt(frame->gain * sum * n);
}

ALWAYS_INLINE bool spot_is_dispersed(const SpotFrame *frame, SpotWindow window)
{
    const double n = window.n, poisson_variance = frame->gain * window.sum;
    return n * window.squares - window.sum * window.sum - poisson_variance * (n - 1) >
           poisson_variance * frame->sigma_background * sqrt(2 * (n - 1));
}

/* `value` is 0 for a pixel that is not valid. The operator & leaves no branch in a vector loop. */
ALWAYS_INLINE bool spot_passes_threshold(const SpotFrame *frame, SpotWindow window, double value)
{
    return (int)(value > 0) & (int)(window.n >= 2) & (int)(window.sum >= 0) &
           (int)spot_is_dispersed(frame, window) &
           (int)spot_stands_out(frame, window.n, window.sum, value);
}

ALWAYS_INLINE bool spot_is_strong(const SpotFrame *frame, ReticleFormat format, int x, int y)
{
    return spot_passes_threshold(frame, spot_window(frame, format, x, y),
                                 spot_pixel(frame, format, x, y).sum);
}

/* Adds a pixel inside the frame to the totals. */
ALWAYS_INLINE void spot_add_to_totals(const SpotFrame *frame, ReticleFormat format, int x, int y,
                                      SpotTotals *totals)
{
    if (spot_is_masked(frame, x, y))
        return;
    double value = spot_raw_value(frame, format, x, y);
    if (reticle_is_sentinel(frame->range.sentinel, value)) {
        totals->n_overloads += frame->sentinel_is_overload;
    } else if (!reticle_is_valid(frame->range, value)) {
        totals->n_overloads += value > frame->range.max;
    } else if (format < RETICLE_N_INTEGER_FORMATS) {
        totals->whole += (int64_t)value;
    } else {
        if (fabs(value) > SPOT_MAX_SUMMAND)
            value = copysign(SPOT_MAX_SUMMAND, value);
        const int64_t whole = (int64_t)value;
        totals->whole += whole;
        totals->fraction += (int64_t)((value - (double)whole) * SPOT_FRACTION_UNIT);
    }
}
