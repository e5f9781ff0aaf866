/* Decides for each pixel of the candidate cells whether it is in the shadow.
 *
 * A pixel's deficit is its threshold, about half of its background, less the photons that it
 * counted. The deficits are smoothed with a Gaussian, and a pixel is in the shadow if the result is
 * positive. The work is split into square tiles. Each tile chooses its own Gaussian, which is wider
 * where there are fewer photons. The holders are then added, and the holes in the stop filled. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "shadow/strip.h"
#include "shadow/tuning.h"

typedef struct {
    const ShadowContext *context;
    uint8_t *marks;
    int tiles_across;
    float *scratch;    /* Each thread has two planes here. */
    size_t plane_size; /* The floats in a plane: enough for a tile and the Gaussian's margin. */
} OutlineJob;

/* Gets the background rate of `n` pixels in a row, starting at (x, y), by bilinear interpolation
 * between the middles of the cells. */
static void interpolate_background(const ShadowContext *context, int x, int y, int n, float *out)
{
    const size_t columns = (size_t)context->cells.columns,
                 last_row = (size_t)context->cells.rows - 1;
    const float cells_per_pixel = 1 / (float)context->cells.cell_size;
    const float row =
        min_float(max_float(((float)y + 0.5F) * cells_per_pixel - 0.5F, 0), (float)last_row);
    const float *upper = context->background + (size_t)row * columns,
                *lower = context->background + min_size((size_t)row + 1, last_row) * columns;
    const float lower_weight = row - floorf(row);
    for (int i = 0; i < n; i++) {
        const float column = max_float(((float)(x + i) + 0.5F) * cells_per_pixel - 0.5F, 0);
        const int left = min_int((int)column, context->cells.columns - 1),
                  right = min_int(left + 1, context->cells.columns - 1);
        const float at_left = upper[left] + lower_weight * (lower[left] - upper[left]),
                    at_right = upper[right] + lower_weight * (lower[right] - upper[right]);
        out[i] = at_left + (column - (float)left) * (at_right - at_left);
    }
}

/* Returns the bounding box, in pixels, of a tile's candidate cells. The box is empty if none of
 * them is valid. `*photons_per_pixel` gets their mean background, summed over the frames. */
static ReticleRect bound_candidates(const ShadowContext *context, int first_column, int first_row,
                                    float *photons_per_pixel)
{
    const int end_column = min_int(first_column + TILE_CELLS, context->cells.columns),
              end_row = min_int(first_row + TILE_CELLS, context->cells.rows);
    int left = INT32_MAX, top = INT32_MAX, right = 0, bottom = 0, n_valid = 0;
    float photons = 0;
    for (int row = first_row; row < end_row; row++) {
        for (int column = first_column; column < end_column; column++) {
            const size_t cell = (size_t)row * (size_t)context->cells.columns + (size_t)column;
            if (!context->candidate[cell])
                continue;
            left = min_int(left, column);
            top = min_int(top, row);
            right = max_int(right, column + 1);
            bottom = row + 1;
            photons += shadow_background_photons(context, cell);
            n_valid += context->cells.exposure[cell] > 0;
        }
    }
    *photons_per_pixel = 0;
    if (n_valid == 0)
        return (ReticleRect){0};
    const int size = context->cells.cell_size;
    *photons_per_pixel = photons / ((float)n_valid * (float)(size * size));
    return reticle_rect_intersect(
        (ReticleRect){left * size, top * size, (right - left) * size, (bottom - top) * size},
        shadow_frame(context));
}

/* Limits the Gaussian's standard deviation, in pixels. The lower limit wins if the two conflict. */
static float clamp_sigma(const ShadowContext *context, float sigma)
{
    return max_float(min_float(sigma, OUTLINE_MAX_SIGMA * (float)context->cells.cell_size),
                     OUTLINE_MIN_SIGMA);
}

/* Returns the standard deviation, in pixels, of a Gaussian that averages enough photons. A Gaussian
 * reduces noise as much as a plain mean over 4 pi sigma^2 pixels does. */
static float choose_sigma(const ShadowContext *context, float photons_per_pixel)
{
    const float wanted = OUTLINE_PHOTONS * (float)context->cells.cell_size;
    const float sigma =
        sqrtf(wanted / (4 * (float)M_PI * max_float(photons_per_pixel, MIN_EXPECTED)));
    /* A Gaussian that is wide beside the stop would shrink it. */
    return clamp_sigma(context, context->rim.is_found
                                    ? min_float(sigma, OUTLINE_STOP_SIGMA * context->rim.radius)
                                    : sigma);
}

/* Returns the number of taps to each side of the Gaussian's middle. */
static int gaussian_radius(float sigma)
{
    return min_int((int)ceilf(OUTLINE_RADIUS_SIGMAS * sigma), OUTLINE_MAX_RADIUS);
}

/* Fills `out` with the deficit of each pixel of `window`, in photons. The deficit is 0 outside the
 * frame and at invalid pixels. `scratch` has room for three rows of the window. */
static void measure_deficits(const ShadowContext *context, ReticleRect window, float *out,
                             float *scratch)
{
    const ReticleRect inside = reticle_rect_intersect(window, shadow_frame(context));
    float *photons = scratch, *frames = photons + window.width, *background = frames + window.width;
    const Rim *rim = &context->rim;
    const Position beam = shadow_beam(context);
    const float stop_radius = rim->is_found ? rim->outer_radius : 0;
    memset(out, 0, (size_t)window.width * (size_t)window.height * sizeof *out);
    for (int y = inside.y; y < inside.y + inside.height; y++) {
        float *restrict row =
            out + (ptrdiff_t)(y - window.y) * window.width + (inside.x - window.x);
        shadow_read_pixels(context, inside.x, y, inside.width, photons, frames);
        interpolate_background(context, inside.x, y, inside.width, background);
        for (int x = 0; x < inside.width; x++) {
            const bool is_in_stop =
                distance_between((Position){(float)(inside.x + x), (float)y}, beam) < stop_radius;
            const float lit =
                            is_in_stop ? max_float(background[x], rim->outer_rate) : background[x],
                        shaded = is_in_stop ? rim->inner_rate : context->transmission * lit;
            const float noise = sqrtf(shadow_variance(context, lit, frames[x])),
                        limit = lit * frames[x] + OUTLINE_CLIP_DEVIATIONS * noise +
                                OUTLINE_CLIP_PHOTONS;
            row[x] = (shaded + OUTLINE_LEVEL * (lit - shaded)) * frames[x] -
                     min_float(photons[x], limit);
        }
    }
}

/* Filters `n` adjacent values along one axis. The inputs of successive taps lie `step` apart. */
static void convolve(const float *restrict in, ptrdiff_t step, const float *taps, int n_taps,
                     float *restrict out, int n)
{
    memset(out, 0, (size_t)n * sizeof *out);
    for (int k = 0; k < n_taps; k++)
        for (int x = 0; x < n; x++)
            // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all taps are set
            out[x] += taps[k] * in[k * step + x];
}

/* Marks those of the `n` pixels from (x, y) on that have a positive deficit and lie in a candidate
 * cell. */
static void mark_row(const OutlineJob *job, int x, int y, int n, const float *deficits)
{
    const ShadowContext *context = job->context;
    const int size = context->cells.cell_size;
    assert(x % size == 0);
    const uint8_t *candidate =
        context->candidate + (size_t)(y / size) * (size_t)context->cells.columns + x / size;
    uint8_t *marks = job->marks + (size_t)y * (size_t)context->projection->width + x;
    for (int first = 0; first < n; first += size, candidate++) {
        if (!*candidate)
            continue;
        for (int i = first; i < min_int(first + size, n); i++)
            marks[i] = deficits[i] > 0;
    }
}

static void mark_tile(void *data, size_t tile, int slot)
{
    OutlineJob *job = data;
    const ShadowContext *context = job->context;
    float photons_per_pixel;
    const ReticleRect area =
        bound_candidates(context, (int)(tile % (size_t)job->tiles_across) * TILE_CELLS,
                         (int)(tile / (size_t)job->tiles_across) * TILE_CELLS, &photons_per_pixel);
    if (reticle_rect_is_empty(area))
        return;

    /* The taps are not normalised, because only the sign of the result matters. */
    const float sigma = choose_sigma(context, photons_per_pixel);
    const int radius = gaussian_radius(sigma), n_taps = 2 * radius + 1;
    float taps[2 * OUTLINE_MAX_RADIUS + 1];
    for (int k = -radius; k <= radius; k++)
        taps[k + radius] = expf(-0.5F * (float)(k * k) / (sigma * sigma));

    const ReticleRect window = reticle_rect_grow(area, radius);
    assert((size_t)window.width * (size_t)max_int(window.height, 3) <= job->plane_size);
    float *deficits = job->scratch + 2 * (size_t)slot * job->plane_size,
          *rows = deficits + job->plane_size;
    measure_deficits(context, window, deficits, rows);
    float *smoothed_down = rows, *smoothed = rows + window.width;
    for (int y = 0; y < area.height; y++) {
        convolve(deficits + (ptrdiff_t)y * window.width, window.width, taps, n_taps, smoothed_down,
                 window.width);
        convolve(smoothed_down, 1, taps, n_taps, smoothed, area.width);
        mark_row(job, area.x, area.y + y, area.width, smoothed);
    }
}

/* Marks the pixels inside the stop's rim that no path of unmarked pixels joins to the open frame.
 * They are lit by the direct beam, which leaks through the stop, or they have no reading. */
static bool fill_stop(const ShadowContext *context, uint8_t *marks, ReticleError *error)
{
    const Position beam = shadow_beam(context);
    const float radius = context->rim.outer_radius;
    const ReticleRect area = reticle_rect_intersect(
        reticle_rect_grow((ReticleRect){(int)beam.x, (int)beam.y, 1, 1}, (int)radius + 2),
        shadow_frame(context));
    /* The states have a border of one pixel, so that every pixel has four neighbours. */
    enum {
        BLOCKED,
        ENCLOSED,
        OPEN
    };
    const int32_t stride = area.width + 2;
    const size_t n = (size_t)stride * (size_t)(area.height + 2);
    int32_t *queue = reticle_alloc_zeroed(n, sizeof *queue + sizeof(float) + 1, error);
    if (!queue)
        return false;
    float *photons = (float *)(queue + n), *frames = photons + stride;
    uint8_t *states = (uint8_t *)(frames + stride);
    size_t n_queued = 0;
    for (int y = 0; y < area.height; y++) {
        const uint8_t *row =
            marks + (size_t)(area.y + y) * (size_t)context->projection->width + area.x;
        shadow_read_pixels(context, area.x, area.y + y, area.width, photons, frames);
        for (int x = 0; x < area.width; x++) {
            const int32_t index = (y + 1) * stride + x + 1;
            const float distance =
                distance_between((Position){(float)(area.x + x), (float)(area.y + y)}, beam);
            /* A gap that crosses the stop must not join a leak to the open frame. */
            if (row[x] || (frames[x] == 0 && distance < context->rim.radius))
                continue;
            states[index] = distance < radius ? ENCLOSED : OPEN;
            if (states[index] == OPEN)
                queue[n_queued++] = index;
        }
    }
    for (size_t next = 0; next < n_queued; next++) {
        const int32_t neighbours[] = {queue[next] - 1, queue[next] + 1, queue[next] - stride,
                                      queue[next] + stride};
        for (size_t i = 0; i < N_ELEMENTS(neighbours); i++) {
            if (states[neighbours[i]] == ENCLOSED) {
                states[neighbours[i]] = OPEN;
                queue[n_queued++] = neighbours[i];
            }
        }
    }
    for (int y = 0; y < area.height; y++) {
        uint8_t *row = marks + (size_t)(area.y + y) * (size_t)context->projection->width + area.x;
        for (int x = 0; x < area.width; x++)
            row[x] = states[(y + 1) * stride + x + 1] != OPEN;
    }
    reticle_free(queue);
    return true;
}

bool shadow_mark_pixels(const ShadowContext *context, uint8_t *marks, ReticleError *error)
{
    const int max_radius = gaussian_radius(clamp_sigma(context, INFINITY));
    const size_t side =
                     (size_t)TILE_CELLS * (size_t)context->cells.cell_size + 2 * (size_t)max_radius,
                 n_slots = (size_t)reticle_parallel_slots(context->n_threads);
    OutlineJob job = {.context = context,
                      .marks = marks,
                      .tiles_across = (int)divide_up((size_t)context->cells.columns, TILE_CELLS),
                      .scratch = reticle_alloc(2 * side * side * n_slots, sizeof(float), error),
                      .plane_size = side * side};
    if (!job.scratch)
        return false;
    memset(marks, 0, (size_t)context->projection->width * (size_t)context->projection->height);
    const size_t n_tiles =
        (size_t)job.tiles_across * divide_up((size_t)context->cells.rows, TILE_CELLS);
    reticle_parallel_for(context->n_threads, n_tiles, mark_tile, &job);
    reticle_free(job.scratch);
    for (int i = 0; i < context->n_holders; i++)
        strip_mark(context, &context->holders[i], marks);
    return !context->rim.is_found || fill_stop(context, marks, error);
}
