/* The shadow's pixels. In each tile that the zone touches, a pixel's shortfall from half of its
 * expected count is smoothed as widely as the photon noise asks for, and its sign decides. */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "shadow/survey.h"

#define TILE_CELLS 12
/* The Gaussian takes in about so many photons per pixel of a cell's side. Its deviation lies
 * between the next two: in pixels, and in cells. */
#define PHOTONS 220.0F
#define LEAST_SIGMA 1.2F
#define MOST_SIGMA 0.7F
#define REACH 2.5F
#define MAX_TAPS 65
/* A pixel counts with at most so many standard deviations above the open level: more is a spot. */
#define CLIP_DEVIATIONS 2.0F

typedef struct {
    const Survey *survey;
    uint8_t *marks;
    int tiles_across, most_reach;
    float *scratch;
    size_t plane_size;
    _Atomic uint64_t n_marked;
} Outline;

/* Between the middles of the four nearest cells. */
static void expected_row(const Survey *survey, int x, int y, int n, float *out)
{
    const float per_cell = 1 / (float)survey->cell,
                at_y = min_float(max_float(((float)y + 0.5F) * per_cell - 0.5F, 0),
                                 (float)(survey->rows - 1));
    const float *upper = survey->expected + (size_t)at_y * (size_t)survey->columns,
                *lower = survey->expected + min_size((size_t)at_y + 1, (size_t)survey->rows - 1) *
                                                (size_t)survey->columns;
    const float down = at_y - floorf(at_y);
    for (int i = 0; i < n; i++) {
        const float at_x = max_float(((float)(x + i) + 0.5F) * per_cell - 0.5F, 0);
        const int left = min_int((int)at_x, survey->columns - 1),
                  right = min_int(left + 1, survey->columns - 1);
        const float a = upper[left] + down * (lower[left] - upper[left]),
                    b = upper[right] + down * (lower[right] - upper[right]);
        out[i] = a + (at_x - (float)left) * (b - a);
    }
}

/* The zone's part of a tile, in pixels, and the photons that an open pixel has there. */
static ReticleRect find_area(const Survey *survey, int first_column, int first_row, float *photons)
{
    int left = INT32_MAX, top = INT32_MAX, right = 0, bottom = 0, n = 0;
    *photons = 0;
    for (int row = first_row; row < min_int(first_row + TILE_CELLS, survey->rows); row++) {
        for (int column = first_column;
             column < min_int(first_column + TILE_CELLS, survey->columns); column++) {
            const size_t cell = (size_t)row * (size_t)survey->columns + (size_t)column;
            if (!survey->zone[cell])
                continue;
            left = min_int(left, column);
            top = min_int(top, row);
            right = max_int(right, column + 1);
            bottom = row + 1;
            *photons += survey->expected[cell] * survey->exposure[cell];
            n += survey->exposure[cell] > 0;
        }
    }
    if (n == 0)
        return (ReticleRect){0};
    const int cell = survey->cell;
    *photons /= (float)n * (float)(cell * cell);
    return reticle_rect_intersect(
        (ReticleRect){left * cell, top * cell, (right - left) * cell, (bottom - top) * cell},
        (ReticleRect){0, 0, survey->projection->width, survey->projection->height});
}

/* Fills `window`, which may reach past the frame. `rows` has room for three of its rows. */
static void measure_shortfalls(const Survey *survey, ReticleRect window, float *out, float *rows)
{
    const ReticleRect inside = reticle_rect_intersect(
        window, (ReticleRect){0, 0, survey->projection->width, survey->projection->height});
    float *counts = rows, *frames = counts + window.width, *expected = frames + window.width;
    const float half = (1 + survey->leak) / 2;
    memset(out, 0, (size_t)window.width * (size_t)window.height * sizeof *out);
    for (int y = inside.y; y < inside.y + inside.height; y++) {
        float *restrict row =
            out + (ptrdiff_t)(y - window.y) * window.width + (inside.x - window.x);
        shadow_read_pixels(survey, inside.x, y, inside.width, counts, frames);
        expected_row(survey, inside.x, y, inside.width, expected);
        for (int x = 0; x < inside.width; x++) {
            const float open = expected[x] * frames[x];
            row[x] = half * open - min_float(counts[x], open + CLIP_DEVIATIONS * sqrtf(open) + 1);
        }
    }
}

static void convolve(const float *restrict in, ptrdiff_t step, const float *taps, int n_taps,
                     float *restrict out, int n)
{
    memset(out, 0, (size_t)n * sizeof *out);
    for (int k = 0; k < n_taps; k++)
        for (int x = 0; x < n; x++)
            // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all taps are set
            out[x] += taps[k] * in[k * step + x];
}

static void draw_tile(void *context, size_t tile, int slot)
{
    Outline *outline = context;
    const Survey *survey = outline->survey;
    float photons;
    const ReticleRect area =
        find_area(survey, (int)(tile % (size_t)outline->tiles_across) * TILE_CELLS,
                  (int)(tile / (size_t)outline->tiles_across) * TILE_CELLS, &photons);
    if (reticle_rect_is_empty(area))
        return;
    const float sigma =
        max_float(min_float(sqrtf(PHOTONS * (float)survey->cell / (4 * (float)M_PI * photons)),
                            MOST_SIGMA * (float)survey->cell),
                  LEAST_SIGMA);
    const int reach = min_int((int)ceilf(REACH * sigma), outline->most_reach);
    float taps[MAX_TAPS];
    for (int k = -reach; k <= reach; k++)
        taps[k + reach] = expf(-0.5F * (float)(k * k) / (sigma * sigma));

    const ReticleRect window = reticle_rect_grow(area, reach);
    float *shortfalls = outline->scratch + 2 * (size_t)slot * outline->plane_size,
          *rows = shortfalls + outline->plane_size, *smooth = rows + window.width;
    measure_shortfalls(survey, window, shortfalls, rows);
    uint64_t n_marked = 0;
    for (int y = 0; y < area.height; y++) {
        convolve(shortfalls + (ptrdiff_t)y * window.width, window.width, taps, 2 * reach + 1, rows,
                 window.width);
        convolve(rows, 1, taps, 2 * reach + 1, smooth, area.width);
        const uint8_t *zone = survey->zone +
                              (size_t)((area.y + y) / survey->cell) * (size_t)survey->columns +
                              area.x / survey->cell;
        uint8_t *marks =
            outline->marks + (size_t)(area.y + y) * (size_t)survey->projection->width + area.x;
        for (int first = 0; first < area.width; first += survey->cell, zone++)
            for (int x = first; *zone && x < min_int(first + survey->cell, area.width); x++)
                n_marked += marks[x] = smooth[x] > 0;
    }
    outline->n_marked += n_marked;
}

bool shadow_draw_outline(const Survey *survey, uint8_t *marks, uint64_t *n_marked,
                         ReticleError *error)
{
    Outline outline = {.survey = survey,
                       .marks = marks,
                       .tiles_across = (int)divide_up((size_t)survey->columns, TILE_CELLS),
                       .most_reach = min_int(2 * survey->cell, MAX_TAPS / 2)};
    const size_t side = (size_t)TILE_CELLS * (size_t)survey->cell + 2 * (size_t)outline.most_reach;
    outline.plane_size = side * side;
    outline.scratch =
        reticle_alloc(2 * outline.plane_size * (size_t)reticle_parallel_slots(survey->n_threads),
                      sizeof(float), error);
    if (!outline.scratch)
        return false;
    memset(marks, 0, (size_t)survey->projection->width * (size_t)survey->projection->height);
    reticle_parallel_for(survey->n_threads,
                         (size_t)outline.tiles_across * divide_up((size_t)survey->rows, TILE_CELLS),
                         draw_tile, &outline);
    reticle_free(outline.scratch);
    *n_marked = outline.n_marked;
    return true;
}
