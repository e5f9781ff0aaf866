/* Estimates the beam centre as the point about which the counts are most radially symmetric.
 *
 * The cost of a trial centre is the deviation of samples of the frame from their radial profile.
 * Sharp rings make its minimum narrow, so a compass search is started from several points: the best
 * of a grid of centres, the point at which the normals of the rings meet, the brightest area, and
 * the given centre.
 *
 * A fibre pattern is not radially symmetric, but each point equals the one opposite (Friedel's
 * law). Where the radial profile fits poorly, that symmetry is tried too. */
#include <string.h>

#include "core/memory.h"
#include "core/stats.h"
#include "shadow/context.h"
#include "shadow/tuning.h"

/* The number of starts that the grid of centres gives. */
#define N_GRID_STARTS 3
/* The most rings in a profile. The rings of a longer detector are wider. */
#define MAX_RINGS 1024
/* Values with less spread than this differ only by rounding, and show no centre. */
#define FEATURELESS_SPREAD 1e-4F

/* Positions are in cells, with the middle of the first cell at (0, 0). */
typedef struct {
    float *x, *y, *value;
    float *radius; /* Working space. */
    int n;
    float spread; /* The mean absolute deviation of the values. */
    float ring_width;
    float width, height; /* The size of the frame. */
    /* If not NULL, the value of every cell, and the cost tests symmetry through the centre. */
    const float *mirror;
} Samples;

/* A block of cells in which the intensity changes mainly along one direction. */
typedef struct {
    Position position, tangent;
    float weight;
} RingPiece;

typedef struct {
    Position position;
    float cost;
} Trial;

/* Fills `values` with a logarithm of each cell's rate, which gives dim and bright rings a like
 * weight. An invalid cell gets NaN. So does a very dark one, because the shadow of a flight tube is
 * also round, but about another centre. */
static void compress_rates(const ShadowContext *context, float *values)
{
    const Grid *cells = &context->cells;
    const size_t n = grid_size(cells);
    float *exposure = context->scratch[1], *scratch = context->scratch[2];
    float typical_rate = 0, typical_exposure = 1, bright_rate = 0;
    for (int radius = 0; radius <= CENTRE_MAX_SMOOTHING; radius++) {
        shadow_box_sum(cells, memcpy(values, cells->photons, n * sizeof *values), radius, scratch);
        shadow_box_sum(cells, memcpy(exposure, cells->exposure, n * sizeof *values), radius,
                       scratch);
        size_t n_valid = 0;
        float total_exposure = 0;
        for (size_t i = 0; i < n; i += 1 + n / CENTRE_BLOCKS) {
            if (cells->exposure[i] > 0) {
                scratch[n_valid++] = values[i] / exposure[i];
                total_exposure += exposure[i];
            }
        }
        if (n_valid == 0)
            break;
        typical_rate = max_float(reticle_median(scratch, n_valid), 0);
        bright_rate = reticle_select(scratch, n_valid, n_valid * 3 / 4);
        typical_exposure = total_exposure / (float)n_valid;
        if (typical_rate * typical_exposure >= CENTRE_PHOTONS)
            break;
    }
    const float knee = max_float(typical_rate, CENTRE_PHOTONS / typical_exposure);
    const bool has_photons = bright_rate * typical_exposure >= CENTRE_PHOTONS;
    const float least = has_photons ? CENTRE_DARK_RATIO * bright_rate : -INFINITY;
    for (size_t i = 0; i < n; i++) {
        const bool is_used = cells->exposure[i] > 0 && values[i] >= least * exposure[i];
        values[i] = is_used ? logf(1 + max_float(values[i] / exposure[i], 0) / knee) : NAN;
    }
}

static void add_sample(Samples *samples, float x, float y, float value)
{
    samples->x[samples->n] = x;
    samples->y[samples->n] = y;
    samples->value[samples->n++] = value;
}

/* Takes single cells. They are picked by the golden ratio, because a regular lattice would favour
 * the centres about which it is itself symmetric. */
static void sample_cells(const Grid *cells, const float *values, Samples *samples)
{
    const size_t n = grid_size(cells);
    const double share = (double)CENTRE_SAMPLES / (double)n;
    for (size_t i = 0; i < n && samples->n < CENTRE_SAMPLES; i++) {
        const uint32_t phase = (uint32_t)i * 2654435769U;
        const size_t row = i / (size_t)cells->columns;
        if (phase < share * 0x1p32 && !isnan(values[i]))
            add_sample(samples, (float)(i % (size_t)cells->columns), (float)row, values[i]);
    }
}

/* Adds the mean of a block's valid cells as a sample, if they are at least half of the block. */
static void sample_block(const Grid *cells, const float *values, ReticleRect block,
                         Samples *samples)
{
    float x = 0, y = 0, value = 0, n = 0;
    for (int row = block.y; row < block.y + block.height; row++) {
        for (int column = block.x; column < block.x + block.width; column++) {
            if (isnan(values[grid_index(cells, column, row)]))
                continue;
            x += (float)column;
            y += (float)row;
            value += values[grid_index(cells, column, row)];
            n++;
        }
    }
    if (2 * n >= (float)(block.width * block.height))
        add_sample(samples, x / n, y / n, value / n);
}

/* Measures a block's direction with the structure tensor. The weight is 0 if it has none. */
static RingPiece measure_direction(const Grid *cells, const float *values, ReticleRect block)
{
    const ptrdiff_t down = cells->columns;
    block = reticle_rect_intersect(block, (ReticleRect){1, 1, cells->columns - 2, cells->rows - 2});
    float xx = 0, xy = 0, yy = 0;
    for (int row = block.y; row < block.y + block.height; row++) {
        for (int column = block.x; column < block.x + block.width; column++) {
            const float *v = values + grid_index(cells, column, row);
            const float falling = v[down + 1] - v[-down - 1], rising = v[1 - down] - v[down - 1];
            const float dx = 3 * (falling + rising) + 10 * (v[1] - v[-1]),
                        dy = 3 * (falling - rising) + 10 * (v[down] - v[-down]);
            if (isnan(dx + dy))
                continue;
            xx += dx * dx;
            xy += dx * dy;
            yy += dy * dy;
        }
    }
    if (xx + yy == 0)
        return (RingPiece){0};
    const float angle = atan2f(2 * xy, xx - yy) / 2,
                coherence = hypotf(2 * xy, xx - yy) / (xx + yy);
    return (RingPiece){{(float)block.x + (float)(block.width - 1) / 2,
                        (float)block.y + (float)(block.height - 1) / 2},
                       {-sinf(angle), cosf(angle)},
                       coherence * coherence * coherence * coherence};
}

/* Keeps a centre within a frame's length of the frame. Further out, the rings are too flat to
 * place it. */
static Position confine(const Samples *samples, Position centre)
{
    const float reach = max_float(samples->width, samples->height);
    return (Position){clamp_float(centre.x, -reach, samples->width + reach),
                      clamp_float(centre.y, -reach, samples->height + reach)};
}

/* Returns the point nearest to the normals of the pieces, by iteratively reweighted least squares.
 */
static Position intersect_normals(const Samples *samples, const RingPiece *pieces, int n)
{
    Position centre = {samples->width / 2, samples->height / 2};
    float tolerance = samples->width + samples->height;
    while (tolerance > samples->ring_width / 2) {
        float xx = 0, xy = 0, yy = 0, x = 0, y = 0;
        for (int i = 0; i < n; i++) {
            const Position t = pieces[i].tangent, p = pieces[i].position;
            const float miss = t.x * (p.x - centre.x) + t.y * (p.y - centre.y),
                        weight = pieces[i].weight / (1 + miss * miss / (tolerance * tolerance));
            xx += weight * t.x * t.x;
            xy += weight * t.x * t.y;
            yy += weight * t.y * t.y;
            x += weight * t.x * miss;
            y += weight * t.y * miss;
        }
        const float determinant = xx * yy - xy * xy;
        if (!(determinant > 1e-12F))
            break;
        centre = confine(samples, (Position){centre.x + (yy * x - xy * y) / determinant,
                                             centre.y + (xx * y - xy * x) / determinant});
        tolerance *= 0.7F;
    }
    return centre;
}

/* Returns the mean absolute deviation of the samples from their radial profile about `centre`. The
 * profile is linear between its rings. */
static float radial_asymmetry(const Samples *samples, Position centre)
{
    const float nearest = hypotf(max_float(max_float(-centre.x, centre.x - samples->width), 0),
                                 max_float(max_float(-centre.y, centre.y - samples->height), 0)),
                scale = 1 / samples->ring_width;
    const int n_rings =
        min_int((int)(hypotf(samples->width, samples->height) * scale) + 2, MAX_RINGS);
    float *restrict radii = samples->radius;
    for (int i = 0; i < samples->n; i++) {
        const float dx = samples->x[i] - centre.x, dy = samples->y[i] - centre.y;
        radii[i] = clamp_float((sqrtf(dx * dx + dy * dy) - nearest) * scale, 0, (float)n_rings - 1);
    }
    /* Each ring has the sum of its samples' values, and the sum of their weights. */
    float rings[MAX_RINGS + 1][2];
    memset(rings, 0, ((size_t)n_rings + 1) * sizeof *rings);
    for (int i = 0; i < samples->n; i++) {
        const int ring = (int)radii[i];
        const float outer_weight = radii[i] - (float)ring;
        rings[ring][0] += (1 - outer_weight) * samples->value[i];
        rings[ring][1] += 1 - outer_weight;
        rings[ring + 1][0] += outer_weight * samples->value[i];
        rings[ring + 1][1] += outer_weight;
    }
    int n_filled = 0;
    for (int ring = 0; ring <= n_rings; ring++) {
        n_filled += rings[ring][1] > 0;
        rings[ring][0] = rings[ring][1] > 0 ? rings[ring][0] / rings[ring][1] : 0;
    }
    float total = 0;
    for (int i = 0; i < samples->n; i++) {
        const int ring = (int)radii[i];
        total += fabsf(samples->value[i] - rings[ring][0] -
                       (radii[i] - (float)ring) * (rings[ring + 1][0] - rings[ring][0]));
    }
    /* A profile with more rings fits noise better, which the divisor makes up for. */
    return total / max_float((float)samples->n - (float)n_filled / 2, 1);
}

/* Returns the mean absolute deviation of the values from their mean. */
static float spread(const float *values, int n)
{
    float mean = 0, total = 0;
    for (int i = 0; i < n; i++)
        mean += values[i] / (float)n;
    for (int i = 0; i < n; i++)
        total += fabsf(values[i] - mean);
    return n > 0 ? total / (float)n : 0;
}

/* Returns the mean difference between the samples and the cells opposite, on the scale of
 * radial_asymmetry(). It is relative to the spread of the samples that have a cell opposite, or
 * else a centre in a featureless corner would win. */
static float mirror_asymmetry(const Samples *samples, Position centre)
{
    float total = 0, *paired = samples->radius;
    int n = 0;
    for (int i = 0; i < samples->n; i++) {
        const float x = 2 * centre.x - samples->x[i] + 0.5F,
                    y = 2 * centre.y - samples->y[i] + 0.5F;
        if (!(x >= 0 && y >= 0 && x < samples->width && y < samples->height))
            continue;
        const float opposite = samples->mirror[(size_t)y * (size_t)samples->width + (size_t)x];
        if (isnan(opposite))
            continue;
        total += fabsf(samples->value[i] - opposite);
        paired[n++] = samples->value[i];
    }
    const float paired_spread = spread(paired, n);
    if ((float)n < CENTRE_MIN_OVERLAP * (float)samples->n || paired_spread == 0)
        return INFINITY;
    return total / ((float)n * (float)M_SQRT2) * samples->spread / paired_spread;
}

static float asymmetry(const Samples *samples, Position centre)
{
    return samples->mirror ? mirror_asymmetry(samples, centre) : radial_asymmetry(samples, centre);
}

/* Replaces `best` by `centre` if that has a lower cost. */
static void try_centre(const Samples *samples, Position centre, Trial *best)
{
    const float cost = asymmetry(samples, centre);
    if (cost < best->cost)
        *best = (Trial){centre, cost};
}

/* Moves `step` cells left, right, up or down while that lowers the cost, and halves the step
 * whenever it does not, down to `last_step`. */
static Trial search_compass(const Samples *samples, Position start, float step, float last_step)
{
    Trial best = {start, asymmetry(samples, start)};
    for (int n_moves = 0; step >= last_step && n_moves < CENTRE_MAX_MOVES; n_moves++) {
        const Trial before = best;
        const Position at = before.position;
        const Position moves[] = {
            {at.x - step, at.y}, {at.x + step, at.y}, {at.x, at.y - step}, {at.x, at.y + step}};
        for (size_t i = 0; i < N_ELEMENTS(moves); i++)
            try_centre(samples, confine(samples, moves[i]), &best);
        if (!(best.cost < before.cost))
            step /= 2;
    }
    return best;
}

/* Tries a grid of centres that reaches past the frame's edges, refines the best few, and returns
 * the best of those. */
static Position search_grid(const Samples *samples)
{
    const float side = sqrtf(samples->width * samples->height),
                step = max_float(side / CENTRE_GRID_STEPS,
                                 max_float(samples->width, samples->height) / 64);
    const int n_across = (int)(samples->width / (2 * step)) + 2,
              n_down = (int)(samples->height / (2 * step)) + 2;
    const Position middle = {(samples->width - 1) / 2, (samples->height - 1) / 2};
    Trial starts[N_GRID_STARTS], best = {middle, asymmetry(samples, middle)};
    for (int i = 0; i < N_GRID_STARTS; i++)
        starts[i] = (Trial){middle, INFINITY};
    for (int row = -n_down; row <= n_down; row++) {
        for (int column = -n_across; column <= n_across; column++) {
            Trial *worst = starts;
            for (int i = 1; i < N_GRID_STARTS; i++)
                worst = starts[i].cost > worst->cost ? &starts[i] : worst;
            try_centre(samples,
                       (Position){middle.x + step * (float)column, middle.y + step * (float)row},
                       worst);
        }
    }
    for (int i = 0; i < N_GRID_STARTS; i++)
        try_centre(samples, search_compass(samples, starts[i].position, step / 2, 1).position,
                   &best);
    return best.position;
}

/* Takes a sample and a piece of a ring from each block of `size` cells to a side, and returns the
 * number of blocks. */
static int sample_blocks(const Grid *cells, const float *values, int size, Samples *samples,
                         RingPiece *pieces)
{
    const ReticleRect whole = {0, 0, cells->columns, cells->rows};
    int n_blocks = 0;
    for (int top = 0; top < cells->rows; top += size) {
        for (int left = 0; left < cells->columns; left += size) {
            const ReticleRect block =
                reticle_rect_intersect((ReticleRect){left, top, size, size}, whole);
            sample_block(cells, values, block, samples);
            pieces[n_blocks++] = measure_direction(cells, values, block);
        }
    }
    return n_blocks;
}

/* Returns the best centre near any of `n` starts, to within a cell. */
static Trial search_from(const Samples *samples, const Position *starts, int n)
{
    Trial best = {starts[0], INFINITY};
    for (int i = 0; i < n; i++) {
        if (i > 0 && distance_between(starts[i], best.position) < 1)
            continue;
        const Trial trial = search_compass(samples, confine(samples, starts[i]), 2, 1);
        best = trial.cost < best.cost ? trial : best;
    }
    return best;
}

/* Returns the position of the brightest sample, or `otherwise` if there is none. */
static Position brightest(const Samples *samples, Position otherwise)
{
    int best = 0;
    for (int i = 1; i < samples->n; i++)
        best = samples->value[i] > samples->value[best] ? i : best;
    return samples->n > 0 ? (Position){samples->x[best], samples->y[best]} : otherwise;
}

/* Returns empty samples whose arrays are the 4 * `capacity` floats at `memory`. */
static Samples make_samples(const Grid *cells, float *memory, size_t capacity, int ring_width)
{
    const float width = (float)cells->columns, height = (float)cells->rows;
    return (Samples){.x = memory,
                     .y = memory + capacity,
                     .value = memory + 2 * capacity,
                     .radius = memory + 3 * capacity,
                     .ring_width = max_float((float)ring_width, hypotf(width, height) / MAX_RINGS),
                     .width = width,
                     .height = height};
}

/* Searches the samples of the blocks, and then those of the cells. `given` is in pixels, or NULL.
 */
static CentreEstimate search(Samples *coarse, Samples *fine, const float *values,
                             const RingPiece *pieces, int n_pieces, int cell_size,
                             const Position *given)
{
    const float size = (float)cell_size;
    Position starts[4] = {search_grid(coarse), intersect_normals(coarse, pieces, n_pieces)};
    starts[2] =
        search_compass(coarse, brightest(coarse, starts[0]), coarse->ring_width, 1).position;
    if (given)
        starts[3] = (Position){(given->x + 0.5F) / size - 0.5F, (given->y + 0.5F) / size - 0.5F};
    const int n_starts = given ? 4 : 3;
    Trial best = search_from(fine, starts, n_starts);
    /* The blocks average the noise away, so what their profile leaves over is the pattern's. */
    const float unexplained = asymmetry(coarse, best.position);
    if (unexplained > CENTRE_POOR_FIT * coarse->spread) {
        coarse->mirror = fine->mirror = values;
        starts[0] = search_grid(coarse);
        starts[1] = best.position;
        const Trial mirrored = search_from(fine, starts, n_starts);
        if (mirrored.cost < CENTRE_MIRROR_COST * best.cost)
            best = mirrored;
        else
            fine->mirror = NULL;
    }
    best = search_compass(fine, best.position, 0.5F, CENTRE_MIN_STEP / size);
    const float given_cost = given ? asymmetry(fine, starts[3]) : 0;
    return (CentreEstimate){
        {(best.position.x + 0.5F) * size - 0.5F, (best.position.y + 0.5F) * size - 0.5F},
        given_cost > 0 ? best.cost / given_cost : 1,
        !fine->mirror && best.cost >= CENTRE_WEAK_FIT * fine->spread};
}

bool shadow_estimate_centre(ShadowContext *context, const Position *given, CentreEstimate *estimate,
                            ReticleError *error)
{
    const Grid *cells = &context->cells;
    const int block_size = (int)ceil(sqrt((double)grid_size(cells) / CENTRE_BLOCKS));
    const size_t n_blocks = divide_up((size_t)cells->columns, (size_t)block_size) *
                            divide_up((size_t)cells->rows, (size_t)block_size),
                 capacity = n_blocks + CENTRE_SAMPLES;
    float *memory = reticle_alloc(capacity, 4 * sizeof(float) + sizeof(RingPiece), error);
    if (!memory)
        return false;
    Samples coarse = make_samples(cells, memory, n_blocks, block_size),
            fine = make_samples(cells, memory + 4 * n_blocks, CENTRE_SAMPLES, 1);
    RingPiece *pieces = (RingPiece *)(memory + 4 * capacity);
    float *values = context->scratch[0];
    compress_rates(context, values);
    const int n_pieces = sample_blocks(cells, values, block_size, &coarse, pieces);
    sample_cells(cells, values, &fine);
    coarse.spread = spread(coarse.value, coarse.n);
    fine.spread = spread(fine.value, fine.n);

    const ReticleRect frame = shadow_frame(context);
    if (fine.spread > FEATURELESS_SPREAD)
        *estimate = search(&coarse, &fine, values, pieces, n_pieces, cells->cell_size, given);
    else
        *estimate = (CentreEstimate){
            {(float)(frame.width - 1) / 2, (float)(frame.height - 1) / 2}, 1, true};
    reticle_free(memory);
    return true;
}
