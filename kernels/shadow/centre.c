/* Estimates the beam centre as the point about which the counts are most radially symmetric.
 *
 * The cells are first reduced to a coarse grid of samples. The cost of a trial centre is the
 * samples' total deviation from their radial profile. A grid search finds the rough minimum of that
 * cost, and a compass search refines it. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/stats.h"
#include "shadow/context.h"
#include "shadow/tuning.h"

typedef struct {
    float x, y; /* The middle of the sample's block of cells, in pixels. */
    /* The square root of the block's rate. The root makes Poisson noise the same at any rate. */
    float value;
} Sample;

typedef struct {
    Sample *samples;
    int n_samples;
    float rings_per_pixel; /* Converts a radius to an index into the radial profile. */
} SampleGrid;

typedef struct {
    float x, y, cost;
} Trial;

/* Returns the pixel coordinate of the middle of the cells from `first` to `last`, both included. */
static float middle_of_cells(const ShadowContext *context, int first, int last)
{
    const float cell_size = (float)context->cell_size;
    return ((((float)first + 0.5F) * cell_size - 0.5F) +
            (((float)last + 0.5F) * cell_size - 0.5F)) /
           2;
}

/* Gets the rate of a block of cells as the mean of those that are near its upper quartile, which
 * neither a holder nor a hot pixel moves. Returns false if too few of the cells are valid. */
static bool measure_block(const ShadowContext *context, ReticleRect block, float *rate)
{
    assert(!reticle_rect_is_empty(block));
    const size_t capacity = SAMPLE_MAX_CELLS;
    float rates[SAMPLE_MAX_CELLS];
    size_t n = 0;
    for (int row = block.y; row < block.y + block.height; row++) {
        const size_t first = (size_t)row * (size_t)context->columns + (size_t)block.x;
        for (size_t cell = first; cell < first + (size_t)block.width && n < capacity; cell++)
            if (context->exposure[cell] > 0)
                rates[n++] = context->photons[cell] / context->exposure[cell];
    }
    const size_t n_possible = min_size((size_t)block.width * (size_t)block.height, capacity);
    if (n == 0 || (float)n < SAMPLE_MIN_VALID_FRACTION * (float)n_possible)
        return false;

    const float quantile = reticle_select(rates, n, (size_t)(SAMPLE_QUANTILE * (float)n));
    float total = 0;
    size_t n_inliers = 0;
    for (size_t i = 0; i < n; i++) {
        const bool is_inlier =
            rates[i] >= SAMPLE_LOW_RATIO * quantile && rates[i] <= SAMPLE_HIGH_RATIO * quantile;
        total += is_inlier ? rates[i] : 0;
        n_inliers += is_inlier;
    }
    *rate = total / (float)n_inliers;
    return true;
}

/* Fills `samples`, which has room for CENTRE_SAMPLES_PER_SIDE squared, and returns their number. */
static int take_samples(const ShadowContext *context, Sample *samples)
{
    const int block_width = (int)divide_up((size_t)context->columns, CENTRE_SAMPLES_PER_SIDE),
              block_height = (int)divide_up((size_t)context->rows, CENTRE_SAMPLES_PER_SIDE);
    int n = 0;
    for (int top = 0; top < context->rows; top += block_height) {
        for (int left = 0; left < context->columns; left += block_width) {
            const ReticleRect block = {left, top, min_int(block_width, context->columns - left),
                                       min_int(block_height, context->rows - top)};
            float rate;
            if (!measure_block(context, block, &rate))
                continue;
            samples[n++] =
                (Sample){middle_of_cells(context, left, left + block.width - 1),
                         middle_of_cells(context, top, top + block.height - 1), sqrtf(rate)};
        }
    }
    return n;
}

/* Returns the sum of the absolute deviations of every `stride`-th sample from the radial profile
 * about (x, y). The profile is linear between its rings. */
static float asymmetry(const SampleGrid *grid, int stride, float x, float y)
{
    assert(stride >= 1);
    const Sample *samples = grid->samples;
    float radii[CENTRE_SAMPLES_PER_SIDE * CENTRE_SAMPLES_PER_SIDE];
    float profile[CENTRE_RINGS + 1], weights[CENTRE_RINGS + 1];
    memset(profile, 0, sizeof profile);
    memset(weights, 0, sizeof weights);
    for (int i = 0; i < grid->n_samples; i += stride) {
        const float dx = samples[i].x - x, dy = samples[i].y - y;
        radii[i] = min_float(sqrtf(dx * dx + dy * dy) * grid->rings_per_pixel, CENTRE_RINGS - 1);
        const int ring = (int)radii[i];
        const float outer_weight = radii[i] - (float)ring;
        profile[ring] += (1 - outer_weight) * samples[i].value;
        weights[ring] += 1 - outer_weight;
        profile[ring + 1] += outer_weight * samples[i].value;
        weights[ring + 1] += outer_weight;
    }
    for (int ring = 0; ring <= CENTRE_RINGS; ring++)
        profile[ring] = weights[ring] > 0 ? profile[ring] / weights[ring] : 0;

    float total = 0;
    for (int i = 0; i < grid->n_samples; i += stride) {
        const int ring = (int)radii[i];
        total += fabsf(samples[i].value - profile[ring] -
                       (radii[i] - (float)ring) * (profile[ring + 1] - profile[ring]));
    }
    return total;
}

/* Replaces `best` by the centre (x, y) if that has a lower cost. */
static void try_centre(const SampleGrid *grid, int stride, float x, float y, Trial *best)
{
    const float cost = asymmetry(grid, stride, x, y);
    if (cost < best->cost)
        *best = (Trial){x, y, cost};
}

/* Tries the frame's middle and a regular grid of centres, on a subset of the samples. */
static Trial search_grid(const SampleGrid *grid, float width, float height)
{
    const bool has_enough = grid->n_samples > CENTRE_GRID_MIN_SAMPLES * CENTRE_GRID_STRIDE;
    const int stride = has_enough ? CENTRE_GRID_STRIDE : 1;
    Trial best = {(width - 1) / 2, (height - 1) / 2, 0};
    best.cost = asymmetry(grid, stride, best.x, best.y);
    for (int row = 0; row <= CENTRE_GRID_STEPS; row++)
        for (int column = 0; column <= CENTRE_GRID_STEPS; column++)
            try_centre(grid, stride, width * (float)column / CENTRE_GRID_STEPS,
                       height * (float)row / CENTRE_GRID_STEPS, &best);
    return best;
}

/* Moves `step` pixels left, right, up or down while that lowers the cost on all the samples, and
 * halves the step whenever it does not. The centre may leave the frame. It cannot walk on for ever,
 * because the cost stops changing once all the samples lie beyond the last ring. */
static Trial search_compass(const SampleGrid *grid, Trial best, float step)
{
    best.cost = asymmetry(grid, 1, best.x, best.y);
    while (step >= CENTRE_MIN_STEP) {
        const Trial start = best;
        try_centre(grid, 1, start.x - step, start.y, &best);
        try_centre(grid, 1, start.x + step, start.y, &best);
        try_centre(grid, 1, start.x, start.y - step, &best);
        try_centre(grid, 1, start.x, start.y + step, &best);
        const bool has_moved = best.cost < start.cost;
        if (!has_moved)
            step /= 2;
    }
    return best;
}

void shadow_estimate_centre(ShadowContext *context)
{
    const float width = (float)context->projection->width,
                height = (float)context->projection->height;
    Sample samples[CENTRE_SAMPLES_PER_SIDE * CENTRE_SAMPLES_PER_SIDE];
    /* The frame's diagonal ends short of the last ring, where asymmetry() clamps the radius. */
    const SampleGrid grid = {samples, take_samples(context, samples),
                             (CENTRE_RINGS - 2) / hypotf(width, height)};
    const float half_grid_step = max_float(width, height) / (2 * CENTRE_GRID_STEPS);
    const Trial best = search_compass(&grid, search_grid(&grid, width, height), half_grid_step);
    context->beam_x = best.x;
    context->beam_y = best.y;
}
