/* The table of the spot finder's inner loops.
 *
 * The strong pixels are a bitmap with rows of whole 64-bit words, and the lowest bit on the left.
 * The plain C tier computes all of it tile by tile, in double precision. A vector tier first runs a
 * prefilter in 16-bit integers, which decides nearly every pixel, and then tests the few remaining
 * candidates exactly. spots_simd.c describes the prefilter. */
#pragma once

#include "spots/dispersion.h"

/* A tile is one word of the bitmap wide. */
#define SPOT_TILE_WIDTH 64
#define SPOT_TILE_HEIGHT 32

/* The constants of the prefilter for one frame. */
typedef struct {
    /* The valid values of the format are `lowest` to `highest`, except the sentinel. */
    int64_t lowest, highest;
    /* Every value from `first_common` to `last_common` is valid and needs no clipping. */
    int first_common, last_common;
    /* A valid pixel becomes its value plus `bias`, or `ceiling` if that is not from 0 to `ceiling`.
     * Any other pixel becomes 1 << `gap_shift`. */
    int bias, ceiling, gap_shift;
    /* No dispersed window has a smaller sum of squared deviations per count. */
    float min_dispersion;
    /* Below this mean, a window with a pixel at `ceiling` passes the test on `min_dispersion`. */
    float max_mean;
    /* No pixel that stands out has a smaller (n v - x)^2 / (x n). */
    float min_excess;
    /* A pixel is strong if its window is whole and unclipped, and it passes both tests with these
     * added to their limits. */
    float dispersion_margin, excess_margin;
} SpotPrefilter;

/* The rows of the prefilter's arrays have this many pixels of padding on each side: room for the
 * largest radius, and for the widest vector, which mark_pixels() reads ahead. */
#define SPOT_PADDING 64

/* The sums over each column of the rows in the window. The pointers are to column 0. */
typedef struct {
    uint16_t *sums;
    uint32_t *pair_squares, *even_squares; /* of columns 2i and 2i + 1, and of column 2i alone */
} SpotColumns;

/* Which ways the valid pixels of some rows were clipped. The values are bits. */
enum {
    SPOT_CLIPPED = 1,       /* either way */
    SPOT_CLIPPED_BELOW = 2, /* from below -`bias` */
};

/* The prefilter's output for one row. */
typedef struct {
    uint64_t *strong, *candidates; /* bits, which start as 0 */
    /* Whether many windows were dispersed. It comes in as the value for the row above. */
    bool is_busy;
} SpotRowMarks;

typedef struct {
    /* Writes one word for each of the tile's rows, `stride` words apart. `scratch` has room for
     * spot_tile_scratch() doubles. */
    void (*threshold_tile)(const SpotFrame *frame, ReticleRect tile, double *scratch,
                           uint64_t *bits, size_t stride);
    void (*add_row_to_totals)(const SpotFrame *frame, int y, SpotTotals *totals);

    /* The other functions are for integer frames, and are NULL in the plain C tier. */

    /* Moves the window down: row `y`, which may lie outside the frame, replaces the clipped pixels
     * in `row`, also in `columns`, and is added to the totals. Returns its SPOT_CLIPPED bits. */
    unsigned (*enter_row)(const SpotFrame *frame, const SpotPrefilter *prefilter, int y,
                          uint16_t *row, const SpotColumns *columns, SpotTotals *totals);
    /* Marks the pixels of row `y`, the window's `centre`. `clipping` has the SPOT_CLIPPED bits of
     * all the window's rows. */
    void (*mark_pixels)(const SpotFrame *frame, const SpotPrefilter *prefilter, int y,
                        const uint16_t *centre, const SpotColumns *columns, unsigned clipping,
                        SpotRowMarks *marks);
    bool (*is_strong)(const SpotFrame *frame, const SpotPrefilter *prefilter, int x, int y);
} SpotsDsp;

/* One row of the three terms with its margins, then for each row of the tile and its margins the
 * three row sums and the values. */
static inline size_t spot_tile_scratch(int radius)
{
    return 3 * (size_t)(SPOT_TILE_WIDTH + 2 * radius) +
           4 * (size_t)SPOT_TILE_WIDTH * (size_t)(SPOT_TILE_HEIGHT + 2 * radius);
}

void spots_dsp_init(SpotsDsp *dsp);
void spots_dsp_init_neon(SpotsDsp *dsp);
void spots_dsp_init_avx2(SpotsDsp *dsp);
void spots_dsp_init_avx512(SpotsDsp *dsp);
