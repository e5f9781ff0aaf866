/* Models the background that each cell would count with no shadow, and finds the connected regions
 * of cells that count far less.
 *
 * The background is a radial profile about the beam centre, times a smooth local correction. The
 * regions come from hysteresis thresholding. Each depends on the other, because shadowed cells must
 * stay out of the background, so the two are computed in turn. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/stats.h"
#include "shadow/context.h"
#include "shadow/tuning.h"

/* The cells after smoothing, which averages each over enough neighbours to overcome photon noise.
 */
typedef struct {
    float *rate;
    float *exposure; /* The total over the neighbours, or 0 if the cell itself is invalid. */
} SmoothedCells;

/* The valid cells, grouped into rings of one cell's width about the beam centre. */
typedef struct {
    float *radius; /* Per cell: its distance in cells from the innermost ring. */
    size_t n_rings;
    int32_t
        *cells; /* Ring r holds cells[starts[r]] up to, but not including, cells[starts[r+1]]. */
    size_t *starts;
    float *profile; /* The background rate of each ring, and of one more beyond the last. */
} Rings;

/* Replaces each cell of `values` by the sum over the square that reaches `radius` cells to each
 * side. `scratch` is another plane. */
static void box_sum(const ShadowContext *context, float *values, int radius, float *scratch)
{
    assert(radius >= 0 && values != scratch);
    const ptrdiff_t columns = context->columns;
    const size_t row_size = (size_t)columns * sizeof *values;
    if (radius == 0)
        return;
    for (int row = 0; row < context->rows; row++) {
        float *restrict out = memset(scratch + row * columns, 0, row_size);
        const int last = min_int(row + radius, context->rows - 1);
        for (int other = max_int(row - radius, 0); other <= last; other++)
            for (ptrdiff_t x = 0; x < columns; x++)
                out[x] += values[other * columns + x];
    }
    for (int row = 0; row < context->rows; row++) {
        float *restrict out = memset(values + row * columns, 0, row_size);
        for (int shift = -radius; shift <= radius; shift++)
            for (ptrdiff_t x = max_int(-shift, 0); x < columns - max_int(shift, 0); x++)
                out[x] += scratch[row * columns + x + shift];
    }
}

/* Returns the smallest radius, in cells, at which the box round a typical cell has enough photons.
 */
static int choose_smoothing_radius(const ShadowContext *context, float *scratch)
{
    const size_t n = shadow_count_cells(context), stride = 1 + n / SMOOTHING_SAMPLES;
    size_t n_samples = 0;
    for (size_t i = 0; i < n; i += stride)
        if (context->exposure[i] > 0)
            scratch[n_samples++] = context->photons[i];
    const float typical = n_samples > 0 ? reticle_median(scratch, n_samples) : 0;
    int radius = 0;
    while (radius < SMOOTHING_MAX_RADIUS &&
           typical * (float)((2 * radius + 1) * (2 * radius + 1)) < SMOOTHING_PHOTONS)
        radius++;
    return radius;
}

static void smooth_cells(const ShadowContext *context, const SmoothedCells *smoothed,
                         float *scratch)
{
    const size_t n = shadow_count_cells(context);
    const int radius = choose_smoothing_radius(context, scratch);
    float *rate = smoothed->rate, *exposure = smoothed->exposure;
    box_sum(context, memcpy(rate, context->photons, n * sizeof *rate), radius, scratch);
    box_sum(context, memcpy(exposure, context->exposure, n * sizeof *exposure), radius, scratch);
    for (size_t i = 0; i < n; i++) {
        exposure[i] = context->exposure[i] > 0 ? exposure[i] : 0;
        rate[i] = exposure[i] > 0 ? rate[i] / exposure[i] : 0;
    }
}

static size_t nearest_ring(const Rings *rings, size_t cell)
{
    return (size_t)(int)(rings->radius[cell] + 0.5F);
}

/* Fills `rings`, whose `radius` plane the caller supplies. Call free_rings() even on failure. */
static bool sort_into_rings(const ShadowContext *context, Rings *rings, ReticleError *error)
{
    const size_t n = shadow_count_cells(context);
    const double x = (context->beam_x + 0.5) / context->cell_size - 0.5,
                 y = (context->beam_y + 0.5) / context->cell_size - 0.5;
    /* If the beam is off the detector, the rings start at the detector's nearest point. That bounds
     * their number by the grid's diagonal. */
    const double first_radius =
        hypot(fmax(fmax(-x, x - context->columns), 0), fmax(fmax(-y, y - context->rows), 0));
    rings->n_rings = (size_t)hypot(context->columns + 1, context->rows + 1) + 2;
    for (int row = 0; row < context->rows; row++) {
        float *radius = rings->radius + (size_t)row * (size_t)context->columns;
        for (int column = 0; column < context->columns; column++) {
            const double distance = sqrt((column - x) * (column - x) + (row - y) * (row - y));
            radius[column] = max_float((float)(distance - first_radius), 0);
        }
    }
    rings->starts = reticle_alloc_zeroed(rings->n_rings + 2, sizeof *rings->starts, error);
    rings->profile = reticle_alloc_zeroed(rings->n_rings + 1, sizeof *rings->profile, error);
    rings->cells = reticle_alloc(n, sizeof *rings->cells, error);
    if (!rings->starts || !rings->profile || !rings->cells)
        return false;

    /* This is a counting sort. Ring r is counted in starts[r + 2], so that after the prefix sum
     * starts[r + 1] is the ring's write position, which ends up as the start of the next ring. */
    for (size_t i = 0; i < n; i++)
        rings->starts[nearest_ring(rings, i) + 2] += context->exposure[i] > 0;
    for (size_t ring = 0; ring < rings->n_rings; ring++)
        rings->starts[ring + 2] += rings->starts[ring + 1];
    for (size_t i = 0; i < n; i++)
        if (context->exposure[i] > 0)
            rings->cells[rings->starts[nearest_ring(rings, i) + 1]++] = (int32_t)i;
    return true;
}

static void free_rings(Rings *rings)
{
    reticle_free(rings->starts);
    reticle_free(rings->profile);
    reticle_free(rings->cells);
}

/* Returns the median rate of a ring's unshadowed cells, or -1 if those are too few. A cell counts
 * as unshadowed if it is not a candidate and its rate is at least `min_rate`. */
static float measure_ring(const ShadowContext *context, const SmoothedCells *smoothed,
                          const Rings *rings, size_t ring, float min_rate)
{
    assert(ring < rings->n_rings);
    const size_t first = rings->starts[ring], n_cells = rings->starts[ring + 1] - first,
                 n_sampled = min_size(n_cells, RING_MAX_SAMPLES);
    float rates[RING_MAX_SAMPLES];
    size_t n = 0;
    for (size_t i = 0; i < n_sampled; i++) {
        const int32_t cell = rings->cells[first + (uint32_t)(i * n_cells) / (uint32_t)n_sampled];
        rates[n] = smoothed->rate[cell];
        n += !context->candidate[cell] & (rates[n] >= min_rate);
    }
    if (n < RING_MIN_SAMPLES || (float)n < RING_MIN_FRACTION * (float)n_sampled)
        return -1;
    return reticle_median(rates, n);
}

/* Returns the median of the profile just outside `ring`, which a sharp ice ring does not raise.
 * Rings beyond the last count as 0. */
static float outer_rate(const Rings *rings, size_t ring)
{
    float rates[OUTER_RINGS];
    memset(rates, 0, sizeof rates);
    memcpy(rates, rings->profile + ring + 1,
           min_size(OUTER_RINGS, rings->n_rings - ring) * sizeof *rates);
    return reticle_median(rates, OUTER_RINGS);
}

/* Sets the background to the radial profile. The profile is measured from the outside inwards, so
 * that a ring which lies wholly in the shadow can take the rate of the next ring out. */
static void fit_radial_background(ShadowContext *context, const SmoothedCells *smoothed,
                                  const Rings *rings)
{
    float *profile = rings->profile;
    size_t outermost_measured = 0;
    profile[rings->n_rings] = 0;
    for (size_t ring = rings->n_rings; ring-- > 0;) {
        const float min_rate = RING_MIN_RATIO * outer_rate(rings, ring),
                    rate = measure_ring(context, smoothed, rings, ring, min_rate);
        if (rate < 0) {
            profile[ring] = profile[ring + 1];
            continue;
        }
        profile[ring] = rate;
        if (outermost_measured == 0)
            outermost_measured = ring;
    }
    /* The rings in the detector's corners have too few cells to be measured. */
    for (size_t ring = outermost_measured; ring < rings->n_rings; ring++)
        profile[ring + 1] = profile[ring];
    for (size_t i = 0; i < shadow_count_cells(context); i++) {
        const int ring = (int)rings->radius[i];
        context->background[i] =
            profile[ring] + (rings->radius[i] - (float)ring) * (profile[ring + 1] - profile[ring]);
    }
}

/* Multiplies the background by the local mean ratio of counted to expected photons, taken over the
 * cells that are not candidates. This corrects for a wrong beam centre, for polarisation, and for
 * modules that differ in gain. The other three arguments are scratch planes. */
static void correct_background_locally(ShadowContext *context, float *ratios, float *weights,
                                       float *scratch)
{
    const size_t n = shadow_count_cells(context);
    for (size_t i = 0; i < n; i++) {
        const float expected = context->background[i] * context->exposure[i];
        const float limit = LOCAL_CLIP_RATIO * expected + LOCAL_CLIP_DEVIATIONS * sqrtf(expected) +
                            LOCAL_CLIP_PHOTONS;
        const bool is_used = !context->candidate[i] & (expected > 0);
        ratios[i] = is_used ? min_float(context->photons[i], limit) / expected : 0;
        weights[i] = is_used;
    }
    for (int pass = 0; pass < LOCAL_BOX_PASSES; pass++) {
        box_sum(context, ratios, LOCAL_RADIUS, scratch);
        box_sum(context, weights, LOCAL_RADIUS, scratch);
    }
    /* The prior pulls the ratio to 1 deep inside a shadow, where no neighbour has any weight. */
    const float full_weight = powf(2 * LOCAL_RADIUS + 1, 2 * LOCAL_BOX_PASSES),
                prior = LOCAL_PRIOR_WEIGHT * full_weight;
    for (size_t i = 0; i < n; i++)
        context->background[i] *= (ratios[i] + prior) / (weights[i] + prior);
}

/* Returns whether a cell counts less than `ratio` times its background, and also falls short of the
 * background by more than `deviations` standard deviations of Poisson noise. */
static bool is_below(const ShadowContext *context, const SmoothedCells *smoothed, size_t cell,
                     float ratio, float deviations)
{
    const float expected = context->background[cell] * smoothed->exposure[cell],
                counted = smoothed->rate[cell] * smoothed->exposure[cell];
    return (counted < ratio * expected) &
           ((expected - counted) * (expected - counted) > deviations * deviations * expected);
}

/* A seed passes the strict threshold of the hysteresis, and can start a region. */
static bool is_seed(const ShadowContext *context, const SmoothedCells *smoothed, size_t cell)
{
    return is_below(context, smoothed, cell, SEED_RATIO, SEED_DEVIATIONS);
}

/* A dark cell passes the lax threshold, and can join a region. */
static bool is_dark(const ShadowContext *context, const SmoothedCells *smoothed, size_t cell)
{
    return is_below(context, smoothed, cell, DARK_RATIO, DARK_DEVIATIONS);
}

/* Lists in `context->queue` the dark cells that are 8-connected to the seed `start`, marks them as
 * visited, and returns their number. `*n_seeds` gets the number of seeds among them. */
static size_t flood_fill(ShadowContext *context, const SmoothedCells *smoothed, size_t start,
                         size_t *n_seeds)
{
    assert(!context->visited[start]);
    size_t n = 0;
    context->queue[n++] = (int32_t)start;
    context->visited[start] = 1;
    *n_seeds = 0;
    for (size_t next = 0; next < n; next++) {
        const int row = context->queue[next] / context->columns,
                  column = context->queue[next] % context->columns;
        const int last_row = min_int(row + 1, context->rows - 1),
                  last_column = min_int(column + 1, context->columns - 1);
        *n_seeds += is_seed(context, smoothed, (size_t)context->queue[next]);
        for (int y = max_int(row - 1, 0); y <= last_row; y++) {
            for (int x = max_int(column - 1, 0); x <= last_column; x++) {
                const size_t cell = (size_t)y * (size_t)context->columns + (size_t)x;
                if (!context->visited[cell] && is_dark(context, smoothed, cell)) {
                    context->visited[cell] = 1;
                    context->queue[n++] = (int32_t)cell;
                }
            }
        }
    }
    return n;
}

/* Makes candidates of the cells that lie within REGION_MARGIN of `cell`. */
static void dilate_cell(ShadowContext *context, int cell)
{
    const int row = cell / context->columns, column = cell % context->columns;
    const int left = max_int(column - REGION_MARGIN, 0),
              right = min_int(column + REGION_MARGIN + 1, context->columns),
              bottom = min_int(row + REGION_MARGIN + 1, context->rows);
    for (int y = max_int(row - REGION_MARGIN, 0); y < bottom; y++)
        memset(context->candidate + (size_t)y * (size_t)context->columns + left, 1,
               (size_t)(right - left));
}

/* Replaces the candidates by the dilated regions of dark cells that hold enough seeds. */
static void find_candidates(ShadowContext *context, const SmoothedCells *smoothed)
{
    const size_t n = shadow_count_cells(context);
    memset(context->visited, 0, n);
    memset(context->candidate, 0, n);
    for (size_t cell = 0; cell < n; cell++) {
        if (!is_seed(context, smoothed, cell) || context->visited[cell])
            continue;
        size_t n_seeds;
        const size_t region_size = flood_fill(context, smoothed, cell, &n_seeds);
        if (n_seeds < REGION_MIN_SEEDS)
            continue;
        for (size_t i = 0; i < region_size; i++)
            dilate_cell(context, context->queue[i]);
    }
}

/* Returns the median ratio of rate to background over the darkest cells of the regions, or 0 if
 * there are none. */
static float measure_stop_transmission(const ShadowContext *context, const SmoothedCells *smoothed,
                                       float *scratch)
{
    size_t n = 0;
    for (size_t i = 0; i < shadow_count_cells(context); i++)
        if (context->visited[i] && context->candidate[i] &&
            smoothed->rate[i] < SEED_RATIO * context->background[i])
            scratch[n++] = smoothed->rate[i] / context->background[i];
    return n > 0 ? reticle_median(scratch, n) : 0;
}

bool shadow_find_regions(ShadowContext *context, ReticleError *error)
{
    assert(isfinite(context->beam_x) && isfinite(context->beam_y));
    const SmoothedCells smoothed = {.rate = context->scratch[0], .exposure = context->scratch[1]};
    smooth_cells(context, &smoothed, context->scratch[2]);

    Rings rings = {.radius = context->scratch[2]};
    if (!sort_into_rings(context, &rings, error)) {
        free_rings(&rings);
        return false;
    }
    /* Each pass leaves the candidates of the pass before out of the profile. */
    for (int pass = 0; pass < PROFILE_PASSES; pass++) {
        fit_radial_background(context, &smoothed, &rings);
        find_candidates(context, &smoothed);
    }
    /* The rings are finished with, so their two planes serve as scratch from here on. */
    correct_background_locally(context, rings.radius, context->scratch[3], (float *)rings.cells);
    find_candidates(context, &smoothed);
    context->stop_transmission = measure_stop_transmission(context, &smoothed, rings.radius);
    free_rings(&rings);
    return true;
}
