/* Finds dark regions by hysteresis thresholding, and decides which of them are shadows. */
#include "shadow/regions.h"

#include <string.h>

#include "core/stats.h"
#include "shadow/strip.h"
#include "shadow/tuning.h"

/* The values of `visited` while regions are found. */
enum {
    BRIGHT,
    DIM,
    SEED
};

/* The values of `dark` while regions are selected. */
enum {
    OPEN,
    UNDECIDED,
    HOLDER,   /* Inside a holder's strip. */
    ATTACHED, /* The rest of the stop's or a holder's shadow. */
    STOP,     /* Inside the stop's rim. */
    OBSTRUCTION,
};

/* Lists in `context->queue` the cells that are 8-connected to `start` and not 0 in `plane`, clears
 * them there, and returns their number. */
static size_t flood_fill(ShadowContext *context, uint8_t *plane, size_t start)
{
    const Grid *cells = &context->cells;
    size_t n = 0;
    context->queue[n++] = (int32_t)start;
    plane[start] = 0;
    for (size_t next = 0; next < n; next++) {
        const int row = context->queue[next] / cells->columns,
                  column = context->queue[next] % cells->columns;
        for (int y = max_int(row - 1, 0); y <= min_int(row + 1, cells->rows - 1); y++) {
            for (int x = max_int(column - 1, 0); x <= min_int(column + 1, cells->columns - 1);
                 x++) {
                const size_t cell = grid_index(cells, x, y);
                if (plane[cell]) {
                    plane[cell] = 0;
                    context->queue[n++] = (int32_t)cell;
                }
            }
        }
    }
    return n;
}

static ReticleRect cells_round(const Grid *cells, int cell, int radius)
{
    const ReticleRect one = {cell % cells->columns, cell / cells->columns, 1, 1};
    return reticle_rect_intersect(reticle_rect_grow(one, radius),
                                  (ReticleRect){0, 0, cells->columns, cells->rows});
}

static void fill(const Grid *cells, uint8_t *plane, ReticleRect area)
{
    for (int row = area.y; row < area.y + area.height; row++)
        memset(plane + grid_index(cells, area.x, row), 1, (size_t)area.width);
}

static Position position_of(const Grid *cells, size_t cell)
{
    return grid_position(cells, (int)(cell % (size_t)cells->columns),
                         (int)(cell / (size_t)cells->columns));
}

void regions_fill_stop(const ShadowContext *context, int margin, uint8_t *plane)
{
    const Grid *cells = &context->cells;
    if (!context->rim.is_found)
        return;
    const float size = (float)cells->cell_size,
                radius = context->rim.outer_radius + ((float)margin + 0.5F) * size;
    const Position beam = shadow_beam(context);
    const ReticleRect middle = {(int)(beam.x / size), (int)(beam.y / size), 1, 1},
                      area = reticle_rect_intersect(
                          reticle_rect_grow(middle, (int)(radius / size) + 2),
                          (ReticleRect){0, 0, cells->columns, cells->rows});
    for (int row = area.y; row < area.y + area.height; row++)
        for (int column = area.x; column < area.x + area.width; column++)
            if (distance_between(grid_position(cells, column, row), beam) < radius)
                plane[grid_index(cells, column, row)] = 1;
}

/* Returns whether a cell counts less than `ratio` times its background, and also falls short of the
 * background by more than `deviations` standard deviations. */
static inline bool is_below(const ShadowContext *context, size_t cell, float ratio,
                            float deviations)
{
    const float background = context->background[cell], exposure = context->smooth_exposure[cell],
                deficit = (background - context->smooth_rate[cell]) * exposure;
    return (background > 0) & (context->smooth_rate[cell] < ratio * background) &
           (deficit * deficit >
            deviations * deviations * shadow_variance(context, background, exposure));
}

static inline bool is_seed(const ShadowContext *context, size_t cell)
{
    return is_below(context, cell, min_float(SEED_RATIO, context->max_transmission),
                    SEED_DEVIATIONS);
}

void regions_find(ShadowContext *context)
{
    const Grid *cells = &context->cells;
    const size_t n = grid_size(cells);
    uint8_t *restrict level = context->visited;
    for (size_t i = 0; i < n; i++)
        level[i] =
            (uint8_t)(is_below(context, i, DARK_RATIO, DARK_DEVIATIONS) + is_seed(context, i));
    memset(context->dark, 0, n);
    memset(context->candidate, 0, n);
    for (size_t start = 0; start < n; start++) {
        if (level[start] != SEED)
            continue;
        const size_t size = flood_fill(context, level, start);
        size_t n_seeds = 0;
        for (size_t i = 0; i < size && n_seeds < REGION_MIN_SEEDS; i++)
            n_seeds += is_seed(context, (size_t)context->queue[i]);
        if (n_seeds < REGION_MIN_SEEDS)
            continue;
        for (size_t i = 0; i < size; i++) {
            context->dark[context->queue[i]] = 1;
            fill(cells, context->candidate, cells_round(cells, context->queue[i], REGION_MARGIN));
        }
    }
    regions_fill_stop(context, 0, context->candidate);
}

/* Returns the dark cell that is nearest to the beam, of those in regions too large to be a cluster
 * of dead pixels. Returns the beam centre if there is none. */
static Position nearest_dark_cell(ShadowContext *context)
{
    const Grid *cells = &context->cells;
    const Position beam = shadow_beam(context);
    uint8_t *left = memcpy(context->visited, context->dark, grid_size(cells));
    Position nearest = beam;
    float shortest = INFINITY;
    for (size_t start = 0; start < grid_size(cells); start++) {
        const size_t size = left[start] ? flood_fill(context, left, start) : 0;
        for (size_t i = 0; i < size && size >= REGION_MIN_CELLS; i++) {
            const Position position = position_of(cells, (size_t)context->queue[i]);
            if (distance_between(position, beam) < shortest) {
                shortest = distance_between(position, beam);
                nearest = position;
            }
        }
    }
    return nearest;
}

/* Returns the middle of the dark cells within a few cells of `tip`, or `tip` if there are none. */
static Position middle_of_tip(const ShadowContext *context, Position tip)
{
    const Grid *cells = &context->cells;
    Position sum = {0};
    float n = 0;
    for (size_t i = 0; i < grid_size(cells); i++) {
        if (context->dark[i] &&
            distance_between(position_of(cells, i), tip) < (float)(TIP_RADIUS * cells->cell_size)) {
            sum = (Position){sum.x + position_of(cells, i).x, sum.y + position_of(cells, i).y};
            n++;
        }
    }
    return n > 0 ? (Position){sum.x / n, sum.y / n} : tip;
}

void regions_measure(ShadowContext *context)
{
    float *ratios = context->scratch[2];
    size_t n = 0;
    for (size_t i = 0; i < grid_size(&context->cells); i++)
        if (context->dark[i] && context->smooth_rate[i] < SEED_RATIO * context->background[i])
            ratios[n++] = context->smooth_rate[i] / context->background[i];
    context->transmission = n > 0 ? max_float(reticle_median(ratios, n), -SEED_RATIO) : 0;
    context->stop = context->rim.is_found ? shadow_beam(context)
                                          : middle_of_tip(context, nearest_dark_cell(context));
}

/* Returns how many cells `cell` lies outside the stop's rim, or else from where the holders start.
 */
static float distance_to_stop(const ShadowContext *context, size_t cell)
{
    const float radius = context->rim.is_found ? context->rim.outer_radius : 0;
    return (distance_between(position_of(&context->cells, cell), context->stop) - radius) /
           (float)context->cells.cell_size;
}

/* Returns how many cells `cell` lies outside the nearest holder. */
static float distance_to_holder(const ShadowContext *context, size_t cell)
{
    float distance = INFINITY;
    for (int i = 0; i < context->n_holders; i++)
        distance = min_float(
            distance, strip_distance(&context->holders[i], position_of(&context->cells, cell)));
    return distance / (float)context->cells.cell_size;
}

/* Returns the index of a cell, or -1 if it is invalid or off the grid. */
static ptrdiff_t valid_cell(const Grid *cells, int column, int row)
{
    if (!reticle_rect_contains((ReticleRect){0, 0, cells->columns, cells->rows}, column, row))
        return -1;
    const size_t cell = grid_index(cells, column, row);
    return cells->exposure[cell] > 0 ? (ptrdiff_t)cell : -1;
}

/* What the dark cells of one region have in common. */
typedef struct {
    float n_cells, n_beside_holder;
    float n_edges, n_sharp_edges;
    float n_mirrored, n_mirrored_dark; /* Of the cells opposite, across the beam centre. */
    bool touches_stop;
} Census;

/* Returns the lowest smoothed rate of the valid cells that lie `first` to `last` steps of (dx, dy)
 * from (column, row), or infinity if there are none. */
static float lowest_along(const ShadowContext *context, int column, int row, int dx, int dy,
                          int first, int last)
{
    float lowest = INFINITY;
    for (int step = first; step <= last; step++) {
        const ptrdiff_t cell = valid_cell(&context->cells, column + step * dx, row + step * dy);
        if (cell >= 0)
            lowest = min_float(lowest, context->smooth_rate[cell]);
    }
    return lowest;
}

/* Counts the sides on which a dark cell meets an open one, and those where the rate steps up. The
 * step must last for a few cells, because a layer line or a ring has a sharp edge too. */
static void count_edges(const ShadowContext *context, int column, int row, Census *census)
{
    static const int sides[][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}};
    const size_t cell = grid_index(&context->cells, column, row);
    /* Smoothing spreads an edge over the width of its box. */
    const float box = sqrtf(context->smooth_exposure[cell] / context->cells.exposure[cell]);
    const int stride = 1 + (int)min_float(box / 4, SMOOTHING_MAX_RADIUS);
    for (size_t i = 0; i < N_ELEMENTS(sides); i++) {
        const int dx = sides[i][0] * stride, dy = sides[i][1] * stride;
        const ptrdiff_t next = valid_cell(&context->cells, column + sides[i][0], row + sides[i][1]);
        if (next < 0 || context->dark[next] != OPEN)
            continue;
        const float inside = lowest_along(context, column, row, dx, dy, -EDGE_REACH, 0),
                    outside =
                        lowest_along(context, column, row, dx, dy, EDGE_REACH, 2 * EDGE_REACH);
        if (isinf(outside))
            continue;
        census->n_edges++;
        census->n_sharp_edges += (float)(inside < EDGE_RATIO * outside);
    }
}

/* Surveys the undecided cells among the `size` cells of the queue. */
static Census take_census(const ShadowContext *context, size_t size)
{
    const Grid *cells = &context->cells;
    const int mirror_column = (int)lrint(2 * (context->beam_x + 0.5) / cells->cell_size) - 1,
              mirror_row = (int)lrint(2 * (context->beam_y + 0.5) / cells->cell_size) - 1;
    Census census = {0};
    for (size_t i = 0; i < size; i++) {
        const int cell = context->queue[i], column = cell % cells->columns,
                  row = cell / cells->columns;
        if (context->dark[cell] != UNDECIDED)
            continue;
        const ptrdiff_t mirrored = valid_cell(cells, mirror_column - column, mirror_row - row);
        census.n_cells++;
        census.n_beside_holder +=
            (float)(distance_to_holder(context, (size_t)cell) < REGION_MARGIN);
        census.touches_stop |= distance_to_stop(context, (size_t)cell) < REGION_MARGIN;
        census.n_mirrored += (float)(mirrored >= 0);
        census.n_mirrored_dark +=
            (float)(mirrored >= 0 &&
                    context->smooth_rate[mirrored] < DARK_RATIO * context->radial[mirrored]);
        count_edges(context, column, row, &census);
    }
    return census;
}

/* A shadow has a sharp edge, and the dim sector between two lobes of a pattern has not. A pattern
 * is also symmetric about the beam, so a symmetric region needs more proof. */
static uint8_t classify(const ShadowContext *context, const Census *census)
{
    /* The ends of an oblong stop are symmetric too, but no larger than the rest of it. */
    const float radius =
        context->rim.outer_radius / (float)context->cells.cell_size + REGION_MARGIN;
    const bool is_end = census->touches_stop && census->n_cells < (float)M_PI * radius * radius,
               is_symmetric = !is_end && 2 * census->n_mirrored_dark > census->n_mirrored;
    const float needed = is_symmetric ? EDGE_SHARP_SHARE_SYMMETRIC : EDGE_SHARP_SHARE;
    if (census->n_sharp_edges < needed * census->n_edges)
        return OPEN;
    /* A region that only crosses a holder, as a flight tube's edge does, is not part of it. */
    if (census->touches_stop ||
        3 * census->n_beside_holder >
            (census->n_edges > 0 ? min_float(census->n_cells, census->n_edges) : census->n_cells))
        return ATTACHED;
    return census->n_cells >= REGION_MIN_CELLS ? OBSTRUCTION : OPEN;
}

/* Fills `plane` with the cells that lie within `margin` of one whose `dark` is `first` to `last`.
 */
static void dilate(const ShadowContext *context, int first, int last, int margin, uint8_t *plane)
{
    const Grid *cells = &context->cells;
    memset(plane, 0, grid_size(cells));
    for (size_t i = 0; i < grid_size(cells); i++)
        if (context->dark[i] >= first && context->dark[i] <= last)
            fill(cells, plane, cells_round(cells, (int)i, margin));
}

void regions_select(ShadowContext *context)
{
    const size_t n = grid_size(&context->cells);
    /* Taking out the stop and the holders parts them from whatever dark area they run into. */
    for (size_t i = 0; i < n; i++) {
        if (context->dark[i] && distance_to_stop(context, i) < 0)
            context->dark[i] = STOP;
        else if (context->dark[i] && distance_to_holder(context, i) < 0.5F)
            context->dark[i] = HOLDER;
    }
    /* The margin joins the parts of a region that a narrow gap divides. */
    uint8_t *left = context->visited;
    dilate(context, UNDECIDED, UNDECIDED, REGION_MARGIN, left);
    for (size_t start = 0; start < n; start++) {
        if (!left[start])
            continue;
        const size_t size = flood_fill(context, left, start);
        const Census census = take_census(context, size);
        const uint8_t kind = classify(context, &census);
        for (size_t i = 0; i < size; i++)
            if (context->dark[context->queue[i]] == UNDECIDED)
                context->dark[context->queue[i]] = kind;
    }
    dilate(context, HOLDER, OBSTRUCTION, REGION_MARGIN, context->candidate);
    regions_fill_stop(context, 0, context->candidate);
}

/* Returns whether no valid cell within OBSTRUCTION_INSET of `cell` is open. */
static bool is_well_inside(const ShadowContext *context, int cell)
{
    const Grid *cells = &context->cells;
    const ReticleRect area = cells_round(cells, cell, OBSTRUCTION_INSET);
    for (int row = area.y; row < area.y + area.height; row++) {
        for (int column = area.x; column < area.x + area.width; column++) {
            const size_t other = grid_index(cells, column, row);
            if (context->dark[other] == OPEN && cells->exposure[other] > 0)
                return false;
        }
    }
    return true;
}

/* Returns whether a cell is beside a holder, and has so few photons that the holder's fitted edge
 * is better than what its own pixels show. */
static bool is_left_to_holder(const ShadowContext *context, size_t cell)
{
    if (shadow_background_photons(context, cell) >= OUTLINE_HOLDER_PHOTONS)
        return false;
    const float stop_reach = context->rim.is_found ? 1 : HOLDER_BAND_DEPTH;
    return distance_to_stop(context, cell) > stop_reach &&
           distance_to_holder(context, cell) < HOLDER_BAND_DEPTH;
}

void regions_trim(ShadowContext *context)
{
    dilate(context, ATTACHED, STOP, 1, context->candidate);
    for (size_t i = 0; i < grid_size(&context->cells); i++) {
        if (context->candidate[i] && is_left_to_holder(context, i))
            context->candidate[i] = 0;
        /* The edge of an obstruction, such as a flight tube, is less sure than a stop's, because it
         * is lit on one side only. */
        if (context->dark[i] == OBSTRUCTION && is_well_inside(context, (int)i))
            context->candidate[i] = 1;
    }
    regions_fill_stop(context, 0, context->candidate);
}

bool regions_is_stop_or_holder(const ShadowContext *context, size_t cell)
{
    return context->dark[cell] >= HOLDER && context->dark[cell] <= STOP;
}
