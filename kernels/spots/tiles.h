/* The exact threshold in plain C. Each tier includes this file, so that the compiler vectorises the
 * loops for its instruction set. */
#pragma once

#include <string.h>

#include "spots/spots.h"
#include "spots/spots_dsp.h"

/* The sums along one row of a tile, for each of its pixels, and the pixels' values. */
typedef struct {
    double n[SPOT_TILE_WIDTH], sum[SPOT_TILE_WIDTH], squares[SPOT_TILE_WIDTH];
    double value[SPOT_TILE_WIDTH];
} TileRow;

/* Writes the three terms of spot_pixel() for the `length` pixels of row `y` from column `left`. */
ALWAYS_INLINE void read_terms(const SpotFrame *frame, int left, int y, int length,
                              double *restrict n, double *restrict sum, double *restrict squares)
{
    const ReticleImage *image = &frame->image;
    const int first = max_int(-left, 0), end = min_int(length, image->width - left);
    if (y < 0 || y >= image->height || first > 0 || end < length) {
        memset(n, 0, (size_t)length * sizeof *n);
        memset(sum, 0, (size_t)length * sizeof *sum);
        memset(squares, 0, (size_t)length * sizeof *squares);
    }
    if (y < 0 || y >= image->height)
        return;
    const void *row = reticle_image_row(image, y);
    WITH_FORMAT(image->format,
                for (int i = first; i < end; i++) sum[i] = (double)((const Pixel *)row)[left + i])
    if (frame->mask) {
        const uint8_t *mask = frame->mask + (size_t)y * (size_t)image->width;
        for (int i = first; i < end; i++)
            sum[i] = mask[left + i] ? NAN : sum[i];
    }
    const double min = frame->range.min, max = frame->range.max,
                 sentinel =
                     frame->range.sentinel.enabled ? (double)frame->range.sentinel.value : NAN;
    for (int i = first; i < end; i++) {
        const bool is_valid = (sum[i] >= min) & (sum[i] <= max) & (sum[i] != sentinel);
        n[i] = is_valid ? 1 : 0;
        sum[i] = is_valid ? sum[i] : 0;
        squares[i] = sum[i] * sum[i];
    }
}

/* Sums the terms that are up to `radius` steps from each of a tile's width of `centres`, in the
 * order of spot_add_pair(). */
ALWAYS_INLINE void sum_neighbours(const double *restrict centres, ptrdiff_t step, int radius,
                                  double *restrict sums)
{
    if (radius == RETICLE_SPOTS_DEFAULT_RADIUS) {
        /* With a known radius, each sum stays in a register. */
        for (int i = 0; i < SPOT_TILE_WIDTH; i++) {
            double sum = centres[i];
            UNROLLED
            for (int k = RETICLE_SPOTS_DEFAULT_RADIUS; k > 0; k--)
                sum += centres[i - k * step] + centres[i + k * step];
            sums[i] = sum;
        }
        return;
    }
    memcpy(sums, centres, SPOT_TILE_WIDTH * sizeof *sums);
    for (int k = radius; k > 0; k--)
        for (int i = 0; i < SPOT_TILE_WIDTH; i++)
            sums[i] += centres[i - k * step] + centres[i + k * step];
}

static void threshold_tile(const SpotFrame *frame, ReticleRect tile, double *scratch,
                           uint64_t *bits, size_t stride)
{
    const int radius = frame->radius, length = SPOT_TILE_WIDTH + 2 * radius;
    TileRow *rows = (TileRow *)scratch;
    double *n = (double *)(rows + SPOT_TILE_HEIGHT + 2 * (ptrdiff_t)radius), *sum = n + length,
           *squares = sum + length;
    for (int i = 0; i < tile.height + 2 * radius; i++) {
        read_terms(frame, tile.x - radius, tile.y - radius + i, length, n, sum, squares);
        sum_neighbours(n + radius, 1, radius, rows[i].n);
        sum_neighbours(sum + radius, 1, radius, rows[i].sum);
        sum_neighbours(squares + radius, 1, radius, rows[i].squares);
        memcpy(rows[i].value, sum + radius, sizeof rows[i].value);
    }

    const ptrdiff_t row_step = sizeof(TileRow) / sizeof(double);
    const SpotFrame settings = *frame; /* a copy, which the compiler can keep in registers */
    for (int y = 0; y < tile.height; y++) {
        const double *centre = scratch + (y + radius) * row_step;
        TileRow windows;
        sum_neighbours(centre + offsetof(TileRow, n) / sizeof(double), row_step, radius, windows.n);
        sum_neighbours(centre + offsetof(TileRow, sum) / sizeof(double), row_step, radius,
                       windows.sum);
        sum_neighbours(centre + offsetof(TileRow, squares) / sizeof(double), row_step, radius,
                       windows.squares);
        const double *values = rows[y + radius].value;
        uint64_t word = 0;
        for (uint64_t i = 0; i < SPOT_TILE_WIDTH; i++) {
            const SpotWindow window = {windows.n[i], windows.sum[i], windows.squares[i]};
            word |= (uint64_t)spot_passes_threshold(&settings, window, values[i]) << i;
        }
        bits[(size_t)y * stride] = word;
    }
}

static void add_row_to_totals(const SpotFrame *frame, int y, SpotTotals *totals)
{
    const SpotFrame settings = *frame;
    SpotTotals sums = *totals;
    WITH_FORMAT(settings.image.format, for (int x = 0; x < settings.image.width; x++)
                                           spot_add_to_totals(&settings, FORMAT, x, y, &sums))
    *totals = sums;
}
