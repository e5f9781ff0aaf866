/* The state that the stages of the shadow finder share, and the stages in the order that they run.
 *
 * A rate is in photons per pixel and frame. An exposure is in pixels times frames, so that a rate
 * times an exposure is a number of photons. */
#pragma once

#include "core/util.h"
#include "shadow/shadow.h"

typedef struct {
    const ReticleProjection *projection;
    const uint32_t *pixel_mask; /* NULL if there is none. */
    int n_threads;
    double beam_x, beam_y; /* The beam centre, in pixels. */

    /* One flag per row and per column of pixels, set if the whole line counted nothing. Such a line
     * is a gap between modules that neither a sentinel nor the mask marks. */
    uint8_t *dead_rows, *dead_columns;

    int cell_size;     /* The side of a cell, in pixels. */
    int columns, rows; /* The size of the grid, in cells. */

    /* These planes have one element per cell. */
    float *photons;
    float *exposure;    /* 0 for a cell with no valid pixel. */
    float *background;  /* The rate that the cell would count with no shadow. */
    uint8_t *candidate; /* Set if the cell is in or near a dark region, and so may hold shadow. */

    /* The fraction of the background that is still counted behind the beam stop. */
    float stop_transmission;

    /* Working space for regions.c, also with one element per cell. */
    float *scratch[4];
    int32_t *queue;
    uint8_t *visited;
} ShadowContext;

static inline size_t shadow_count_cells(const ShadowContext *context)
{
    return (size_t)context->columns * (size_t)context->rows;
}

/* Gets the photons and the number of frames of `n` pixels in a row, starting at (x, y). A pixel's
 * brightest frame is left out if it holds a Bragg spot. An invalid pixel has 0 frames. */
void shadow_read_pixels(const ShadowContext *context, int x, int y, int n, float *photons,
                        float *frames);

/* Fills `dead_rows` and `dead_columns`. */
void shadow_find_dead_lines(ShadowContext *context);

/* Fills `photons` and `exposure`. */
void shadow_bin_cells(ShadowContext *context);

/* Sets `beam_x` and `beam_y`. */
void shadow_estimate_centre(ShadowContext *context);

/* Fills `background` and `candidate`, and sets `stop_transmission`. */
bool shadow_find_regions(ShadowContext *context, ReticleError *error);

/* Fills `marks` as reticle_shadow_find() describes, and counts the pixels that it marks. */
bool shadow_mark_pixels(const ShadowContext *context, uint8_t *marks, uint64_t *n_marked,
                        ReticleError *error);
