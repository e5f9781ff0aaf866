/* The state that the stages of the shadow finder share, and the stages in the order that they run.
 *
 * A rate is in photons per pixel and frame. An exposure is in pixels times frames, so that a rate
 * times an exposure is a number of photons. Photons can be negative on a detector with read noise.
 * Pixel centres have whole coordinates. */
#pragma once

#include <math.h>

#include "core/util.h"
#include "shadow/shadow.h"

#define MAX_HOLDERS 4
/* The most knots along one holder. A longer holder has its knots further apart. */
#define MAX_KNOTS 64

/* A cell that expects fewer photons than this is not compared with its expectation. */
#define MIN_EXPECTED 1e-6F

typedef struct {
    float x, y;
} Position;

/* A rectangle of the frame, binned into square cells. */
typedef struct {
    int x, y;          /* The first pixel. */
    int cell_size;     /* The side of a cell, in pixels. */
    int columns, rows; /* The size, in cells. */
    float *photons;
    float *exposure; /* 0 for a cell with no valid pixel. */
} Grid;

/* How a reading relates to photons: it is offset + gain * photons. */
typedef struct {
    double offset, gain;
    float read_variance; /* The variance of a reading with no photons, in photons squared. */
} Response;

/* The rim of a beam stop that lies round the beam centre. Lengths are in pixels. */
typedef struct {
    bool is_found;
    float radius;       /* Where the rate is half-way from `inner_rate` to `outer_rate`. */
    float outer_radius; /* Where it reaches `outer_rate`. */
    float inner_rate, outer_rate;
} Rim;

/* A strip that runs from the beam stop to the frame's edge. Its knots are evenly spaced along an
 * axis, and give its middle and width across that axis. Lengths are in pixels. */
typedef struct {
    Position origin, direction; /* The axis. The direction has length 1. */
    float first_knot, knot_spacing;
    int n_knots;
    float middle[MAX_KNOTS], half_width[MAX_KNOTS];
    bool is_absent[MAX_KNOTS]; /* Set where the frame clearly shows no shadow on the strip. */
} Holder;

typedef struct {
    const ReticleProjection *projection;
    const uint32_t *pixel_mask; /* NULL if there is none. */
    int n_threads;
    float max_transmission;

    /* One flag per row and per column of pixels, set if the whole line counted nothing. Such a line
     * is a gap between modules that neither a sentinel nor the mask marks. */
    uint8_t *dead_rows, *dead_columns;
    Response response;
    Grid cells; /* The whole frame. */
    double beam_x, beam_y;
    bool is_beam_unsure; /* Set if the beam centre is a weak estimate. */
    Rim rim;

    /* These planes have one element per cell. */
    float *ring_rate;   /* The typical rate at the cell's distance from the beam. */
    float *ring_spread; /* The standard deviation of the cells there, as a fraction of that rate. */
    float *radial;      /* The least that an open cell at that distance is expected to count. */
    /* The cell's rate, averaged over enough neighbours to overcome its noise, and their total
     * exposure, which is 0 if the cell itself is invalid. */
    float *smooth_rate, *smooth_exposure;
    float *background;  /* The rate that the cell would count with no shadow. */
    uint8_t *dark;      /* Set if the cell is in a dark region. */
    uint8_t *candidate; /* Set if the cell may hold shadow, so that its pixels are examined. */

    /* The fraction of the background that is still counted in the dark regions. */
    float transmission;
    Position stop; /* Where holders start: the beam centre, or the nearest end of a shadow. */
    Holder holders[MAX_HOLDERS];
    int n_holders;

    /* Working space, also with one element per cell. */
    float *scratch[4];
    int32_t *queue;
    uint8_t *visited;
} ShadowContext;

static inline size_t grid_size(const Grid *grid)
{
    return (size_t)grid->columns * (size_t)grid->rows;
}

static inline size_t grid_index(const Grid *grid, int column, int row)
{
    return (size_t)row * (size_t)grid->columns + (size_t)column;
}

/* Returns the middle of a cell, in pixels. */
static inline Position grid_position(const Grid *grid, int column, int row)
{
    const float size = (float)grid->cell_size;
    return (Position){(float)grid->x + ((float)column + 0.5F) * size - 0.5F,
                      (float)grid->y + ((float)row + 0.5F) * size - 0.5F};
}

static inline float distance_between(Position a, Position b)
{
    return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

static inline float clamp_float(float value, float low, float high)
{
    return min_float(max_float(value, low), high);
}

static inline Position shadow_beam(const ShadowContext *context)
{
    return (Position){(float)context->beam_x, (float)context->beam_y};
}

static inline ReticleRect shadow_frame(const ShadowContext *context)
{
    return (ReticleRect){0, 0, context->projection->width, context->projection->height};
}

/* Returns the variance of the photons that `exposure` counts at `rate`. */
static inline float shadow_variance(const ShadowContext *context, float rate, float exposure)
{
    return (max_float(rate, 0) + context->response.read_variance) * exposure;
}

/* Returns the squared signal-to-noise ratio of a cell's background. On a counting detector, that is
 * the photons that the cell would count with no shadow. */
static inline float shadow_background_photons(const ShadowContext *context, size_t cell)
{
    const float rate = context->background[cell];
    return rate > 0
               ? context->cells.exposure[cell] * rate * (rate / shadow_variance(context, rate, 1))
               : 0;
}

/* ---- cells.c ---- */

/* Gets the sum of the readings and their number for `n` pixels in a row, starting at (x, y). Both
 * are 0 for an invalid pixel. */
void shadow_read_sums(const ShadowContext *context, int x, int y, int n, double *sums,
                      double *frames);

/* The same in photons. A pixel's brightest frame is left out if it holds a Bragg spot. */
void shadow_read_pixels(const ShadowContext *context, int x, int y, int n, float *photons,
                        float *frames);

/* Fills `dead_rows` and `dead_columns`. */
void shadow_find_dead_lines(ShadowContext *context);

/* Bins the part of `area` that lies in the frame, which may be none. Free `grid->photons` with
 * reticle_free(). */
bool shadow_bin(const ShadowContext *context, ReticleRect area, int cell_size, Grid *grid,
                ReticleError *error);

/* Returns the side, in pixels, of the finer cells in which edges are measured. */
int shadow_fine_cell_size(const ShadowContext *context);

/* Replaces each cell of `values` by the sum over the square that reaches `radius` cells to each
 * side. `scratch` is another plane. */
void shadow_box_sum(const Grid *grid, float *values, int radius, float *scratch);

/* ---- response.c ---- */

/* Sets `response`. An `offset` or a `gain` that is not NaN is taken as it is. */
bool shadow_estimate_response(ShadowContext *context, double offset, double gain,
                              ReticleError *error);

/* Moves the offset to the reading behind the beam stop, if that is negative or too high to be
 * photons. */
void shadow_refine_offset(ShadowContext *context);

/* ---- centre.c ---- */

typedef struct {
    Position position;
    float relative_cost; /* Its asymmetry, as a fraction of that of the given centre. */
    bool is_weak;        /* Set if no symmetry explains the pattern well. */
} CentreEstimate;

/* `given` may be NULL. */
bool shadow_estimate_centre(ShadowContext *context, const Position *given, CentreEstimate *estimate,
                            ReticleError *error);

/* ---- rim.c ---- */

bool shadow_find_rim(ShadowContext *context, double beam_x, double beam_y, Rim *rim,
                     ReticleError *error);

/* ---- crowding.c ---- */

/* If Bragg spots lie in so many cells that they would pass for the background, lowers those cells
 * to the rate between the spots. Returns whether it changed the cells. */
bool shadow_remove_crowded_spots(ShadowContext *context);

/* ---- background.c ---- */

/* Fills the planes from `ring_rate` to `candidate`, and sets `transmission` and `stop`. */
bool shadow_fit_background(ShadowContext *context, ReticleError *error);

/* Corrects `background` again, from the cells that are not candidates. */
void shadow_correct_background(ShadowContext *context);

/* ---- holders.c ---- */

/* Fills `holders`. */
bool shadow_find_holders(ShadowContext *context, ReticleError *error);

/* ---- outline.c ---- */

/* Fills `marks` as reticle_shadow_find() describes. */
bool shadow_mark_pixels(const ShadowContext *context, uint8_t *marks, ReticleError *error);
