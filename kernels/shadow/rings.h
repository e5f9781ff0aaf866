/* The cells of a grid, grouped into rings of one cell's width about a centre. */
#pragma once

#include "shadow/context.h"

typedef struct {
    const Grid *grid;
    int n_rings;
    /* The radius of ring 0, in cells. It is above 0 if the centre is off the grid, which bounds the
     * number of rings by the grid's diagonal. */
    float first_radius;
    float *radius;  /* Per cell: its distance in cells from ring 0. */
    int32_t *cells; /* Ring r has the valid cells from cells[starts[r]] to cells[starts[r+1]-1]. */
    int32_t *starts;
    float *rate, *exposure; /* Per ring, from rings_measure(). */
} Rings;

/* Groups the cells about (x, y), in pixels. After a success, call rings_clear(). */
bool rings_init(Rings *rings, const Grid *grid, double x, double y, ReticleError *error);
void rings_clear(Rings *rings);

/* Measures the typical rate of each ring, without the cells that are set in `excluded`, which may
 * be NULL. A ring with too few other cells gets an exposure of 0. */
void rings_measure(const ShadowContext *context, Rings *rings, const uint8_t *excluded);
