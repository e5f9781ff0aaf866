/* Takes the Bragg spots out of the cells of a frame that is crowded with them.
 *
 * The other stages take a ring's median for its background. Where spots lie in half of the cells,
 * as with a large unit cell, that median is a spot's, and the lanes between the spots look like
 * shadow. A morphological opening removes whatever is bright and small, and keeps what is dark. It
 * also lowers noise and thin rings, so it is applied only to the frames that need it. */
#include <string.h>

#include "shadow/context.h"
#include "shadow/tuning.h"

/* Replaces each cell of `values` by the negated minimum of the square of CROWD_RADIUS round it. */
static void erode_and_negate(const Grid *grid, float *restrict values, float *restrict scratch)
{
    const ptrdiff_t n = (ptrdiff_t)grid_size(grid), columns = grid->columns;
    memcpy(scratch, values, (size_t)n * sizeof *values);
    for (int shift = -CROWD_RADIUS; shift <= CROWD_RADIUS; shift++)
        for (ptrdiff_t i = max_int(-shift, 0) * columns; i < n - max_int(shift, 0) * columns; i++)
            scratch[i] = min_float(scratch[i], values[i + shift * columns]);
    memcpy(values, scratch, (size_t)n * sizeof *values);
    for (ptrdiff_t row = 0; row < n; row += columns)
        for (int shift = -CROWD_RADIUS; shift <= CROWD_RADIUS; shift++)
            for (ptrdiff_t x = max_int(-shift, 0); x < columns - max_int(shift, 0); x++)
                values[row + x] = min_float(values[row + x], scratch[row + x + shift]);
    for (ptrdiff_t i = 0; i < n; i++)
        values[i] = -values[i];
}

/* Fills `opened` with the opening of the cells' rates. It is finite at each valid cell. */
static void open_rates(const ShadowContext *context, float *opened)
{
    const Grid *cells = &context->cells;
    for (size_t i = 0; i < grid_size(cells); i++)
        opened[i] = cells->exposure[i] > 0 ? cells->photons[i] / cells->exposure[i] : INFINITY;
    erode_and_negate(cells, opened, context->scratch[1]);
    erode_and_negate(cells, opened, context->scratch[1]);
}

static bool holds_spot(const ShadowContext *context, size_t cell, float opened)
{
    const float exposure = context->cells.exposure[cell], photons = context->cells.photons[cell];
    if (exposure == 0 || photons <= CROWD_RATIO * opened * exposure)
        return false;
    const float excess = photons - opened * exposure;
    return excess * excess > CROWD_DEVIATIONS * CROWD_DEVIATIONS *
                                 (shadow_variance(context, photons / exposure, exposure) + 1);
}

/* Returns the fraction of the valid cells near the beam that hold a spot. */
static float measure_crowding(const ShadowContext *context, const float *opened)
{
    const Grid *cells = &context->cells;
    const float reach = CROWD_REACH * sqrtf((float)grid_size(cells)) * (float)cells->cell_size;
    float n_cells = 0, n_spots = 0;
    for (int row = 0; row < cells->rows; row++) {
        for (int column = 0; column < cells->columns; column++) {
            const size_t cell = grid_index(cells, column, row);
            if (cells->exposure[cell] == 0 ||
                distance_between(grid_position(cells, column, row), shadow_beam(context)) > reach)
                continue;
            n_cells++;
            n_spots += (float)holds_spot(context, cell, opened[cell]);
        }
    }
    return n_cells > 0 ? n_spots / n_cells : 0;
}

bool shadow_remove_crowded_spots(ShadowContext *context)
{
    const Grid *cells = &context->cells;
    float *opened = context->scratch[0];
    open_rates(context, opened);
    if (measure_crowding(context, opened) < CROWD_MIN_SHARE)
        return false;
    for (size_t i = 0; i < grid_size(cells); i++)
        if (holds_spot(context, i, opened[i]))
            cells->photons[i] = opened[i] * cells->exposure[i];
    return true;
}
