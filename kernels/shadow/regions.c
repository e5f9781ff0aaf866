/* What each cell would count in the open, and the cells that count far less. */
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "shadow/survey.h"

/* Cells are pooled until a typical one has so many photons, over at most so many to each side. */
#define ENOUGH_PHOTONS 30.0F
#define MOST_POOLING 6
/* A ring's median comes from at most so many cells, and is believed from so many. */
#define RING_SAMPLES 192
#define LEAST_RING_SAMPLES 6
/* Towards the centre, the open level is taken to fall by no more than to this share of the median
 * of so many rings further out. Anything below is shadow, and says nothing about its ring. */
#define LEAST_OPEN_SHARE 0.5F
#define RINGS_BACK 10
/* A shadow has cells below the first share, by so many standard deviations, and reaches on through
 * those below the second. */
#define SEED_SHARE 0.3F
#define SEED_DEVIATIONS 5.0F
#define DARK_SHARE 0.55F
#define DARK_DEVIATIONS 2.0F
#define LEAST_SEEDS 3
/* In cells: how far a half-shadow may reach, and how far the surroundings. */
#define MARGIN 2
#define SURROUNDINGS 5
/* The weight of the ring alone, as a share of wholly open surroundings. */
#define RING_WEIGHT 0.02F

typedef struct {
    Survey *survey;
    int pooling;
    float *rate;     /* photons per pixel and frame, pooled */
    float *exposure; /* of that pool; 0 for a cell with no reading */
    float *radius;   /* in cells, from the innermost ring */
    size_t n_rings, *starts;
    int32_t *members; /* the cells, ring by ring */
    float *levels;
} Rings;

/* In place: the sum over `radius` cells to each side. */
static void box_sum(const Survey *survey, float *values, int radius, float *spare)
{
    const ptrdiff_t columns = survey->columns;
    if (radius == 0)
        return;
    for (int row = 0; row < survey->rows; row++) {
        float *restrict out = memset(spare + row * columns, 0, (size_t)columns * sizeof *spare);
        for (int other = max_int(row - radius, 0); other <= min_int(row + radius, survey->rows - 1);
             other++)
            for (ptrdiff_t x = 0; x < columns; x++)
                out[x] += values[other * columns + x];
    }
    for (int row = 0; row < survey->rows; row++) {
        float *restrict out = memset(values + row * columns, 0, (size_t)columns * sizeof *spare);
        for (int shift = -radius; shift <= radius; shift++)
            for (ptrdiff_t x = max_int(-shift, 0); x < columns - max_int(shift, 0); x++)
                out[x] += spare[row * columns + x + shift];
    }
}

static void pool_cells(Rings *rings)
{
    Survey *survey = rings->survey;
    const size_t n = survey_cells(survey);
    size_t n_samples = 0;
    for (size_t i = 0; i < n; i += 1 + n / 2048)
        if (survey->exposure[i] > 0)
            rings->rate[n_samples++] = survey->counts[i];
    const float typical = n_samples ? shadow_select(rings->rate, n_samples, n_samples / 2) : 0;
    while (rings->pooling < MOST_POOLING &&
           typical * (float)((2 * rings->pooling + 1) * (2 * rings->pooling + 1)) < ENOUGH_PHOTONS)
        rings->pooling++;
    box_sum(survey, memcpy(rings->rate, survey->counts, n * sizeof(float)), rings->pooling,
            survey->expected);
    box_sum(survey, memcpy(rings->exposure, survey->exposure, n * sizeof(float)), rings->pooling,
            survey->expected);
    for (size_t i = 0; i < n; i++) {
        rings->exposure[i] = survey->exposure[i] > 0 ? rings->exposure[i] : 0;
        rings->rate[i] = rings->exposure[i] > 0 ? rings->rate[i] / rings->exposure[i] : 0;
    }
}

static bool sort_into_rings(Rings *rings, ReticleError *error)
{
    const Survey *survey = rings->survey;
    const size_t n = survey_cells(survey);
    const double x = (survey->beam_x + 0.5) / survey->cell - 0.5,
                 y = (survey->beam_y + 0.5) / survey->cell - 0.5;
    const double nearest =
        hypot(fmax(fmax(-x, x - survey->columns), 0), fmax(fmax(-y, y - survey->rows), 0));
    rings->n_rings = (size_t)hypot(survey->columns + 1, survey->rows + 1) + 2;
    for (int row = 0; row < survey->rows; row++)
        for (int column = 0; column < survey->columns; column++)
            rings->radius[(size_t)row * (size_t)survey->columns + (size_t)column] = max_float(
                (float)(sqrt((column - x) * (column - x) + (row - y) * (row - y)) - nearest), 0);
    rings->starts = reticle_alloc_zeroed(rings->n_rings + 2, sizeof *rings->starts, error);
    rings->levels = reticle_alloc_zeroed(rings->n_rings + 1, sizeof *rings->levels, error);
    rings->members = reticle_alloc(n, sizeof *rings->members, error);
    if (!rings->starts || !rings->levels || !rings->members)
        return false;
    for (size_t i = 0; i < n; i++)
        rings->starts[(size_t)(int)(rings->radius[i] + 0.5F) + 2] += rings->exposure[i] > 0;
    for (size_t ring = 0; ring < rings->n_rings; ring++)
        rings->starts[ring + 2] += rings->starts[ring + 1];
    for (size_t i = 0; i < n; i++)
        if (rings->exposure[i] > 0)
            rings->members[rings->starts[(size_t)(int)(rings->radius[i] + 0.5F) + 1]++] =
                (int32_t)i;
    return true;
}

/* The median of a ring's cells outside the zone and above `floor`, or -1 if those are too few. */
static float level_of(const Rings *rings, size_t ring, float floor)
{
    const size_t first = rings->starts[ring], n_cells = rings->starts[ring + 1] - first,
                 n_tried = min_size(n_cells, RING_SAMPLES);
    float rates[RING_SAMPLES];
    size_t n = 0;
    for (size_t i = 0; i < n_tried; i++) {
        const int32_t cell = rings->members[first + (uint32_t)(i * n_cells) / (uint32_t)n_tried];
        rates[n] = rings->rate[cell];
        n += !rings->survey->zone[cell] & (rates[n] >= floor);
    }
    return n >= LEAST_RING_SAMPLES && 5 * n >= n_tried ? shadow_select(rates, n, n / 2) : -1;
}

/* From the outside in. A ring that lies in the shadow takes the level of the next one out. */
static void expect_by_rings(Rings *rings)
{
    float *levels = rings->levels;
    size_t outermost = 0;
    levels[rings->n_rings] = 0;
    for (size_t ring = rings->n_rings; ring-- > 0;) {
        /* Their median, which a sharp ice ring does not raise. */
        float outer[RINGS_BACK] = {0};
        memcpy(outer, levels + ring + 1,
               min_size(RINGS_BACK, rings->n_rings - ring) * sizeof *outer);
        const float level = level_of(
            rings, ring, LEAST_OPEN_SHARE * shadow_select(outer, RINGS_BACK, RINGS_BACK / 2));
        levels[ring] = level < 0 ? levels[ring + 1] : level;
        outermost = outermost || level < 0 ? outermost : ring;
    }
    for (size_t ring = outermost; ring < rings->n_rings; ring++)
        levels[ring + 1] = levels[ring];
    for (size_t i = 0; i < survey_cells(rings->survey); i++) {
        const int ring = (int)rings->radius[i];
        rings->survey->expected[i] =
            levels[ring] + (rings->radius[i] - (float)ring) * (levels[ring + 1] - levels[ring]);
    }
}

static bool is_below(const Rings *rings, size_t cell, float share, float deviations)
{
    const float expected = rings->survey->expected[cell] * rings->exposure[cell],
                seen = rings->rate[cell] * rings->exposure[cell];
    return (seen < share * expected) &
           ((expected - seen) * (expected - seen) > deviations * deviations * expected);
}

/* Queues the dark cells that hang together with `start`, and returns how many they are. */
static size_t flood(const Rings *rings, size_t start, size_t *n_seeds)
{
    Survey *survey = rings->survey;
    size_t n = 0;
    survey->queue[n++] = (int32_t)start;
    survey->dark[start] = 1;
    for (size_t next = 0; next < n; next++) {
        const int row = survey->queue[next] / survey->columns,
                  column = survey->queue[next] % survey->columns;
        *n_seeds += is_below(rings, (size_t)survey->queue[next], SEED_SHARE, SEED_DEVIATIONS);
        for (int y = max_int(row - 1, 0); y <= min_int(row + 1, survey->rows - 1); y++) {
            for (int x = max_int(column - 1, 0); x <= min_int(column + 1, survey->columns - 1);
                 x++) {
                const size_t cell = (size_t)y * (size_t)survey->columns + (size_t)x;
                if (!survey->dark[cell] && is_below(rings, cell, DARK_SHARE, DARK_DEVIATIONS)) {
                    survey->dark[cell] = 1;
                    survey->queue[n++] = (int32_t)cell;
                }
            }
        }
    }
    return n;
}

static void mark_round(Survey *survey, int cell, int margin)
{
    const int row = cell / survey->columns, left = max_int(cell % survey->columns - margin, 0),
              right = min_int(cell % survey->columns + margin + 1, survey->columns);
    for (int y = max_int(row - margin, 0); y <= min_int(row + margin, survey->rows - 1); y++)
        memset(survey->zone + (size_t)y * (size_t)survey->columns + left, 1,
               (size_t)(right - left));
}

static void find_zone(const Rings *rings)
{
    Survey *survey = rings->survey;
    memset(survey->dark, 0, survey_cells(survey));
    memset(survey->zone, 0, survey_cells(survey));
    for (size_t cell = 0; cell < survey_cells(survey); cell++) {
        if (!is_below(rings, cell, SEED_SHARE, SEED_DEVIATIONS) || survey->dark[cell])
            continue;
        size_t n_seeds = 0;
        const size_t n = flood(rings, cell, &n_seeds);
        for (size_t i = 0; n_seeds >= LEAST_SEEDS && i < n; i++)
            mark_round(survey, survey->queue[i], MARGIN);
    }
}

/* Makes up for a wrong centre, for polarisation, and for modules that count differently. */
static void expect_by_surroundings(const Rings *rings)
{
    Survey *survey = rings->survey;
    float *seen = rings->radius, *due = survey->spare[3], *spare = (float *)rings->members;
    const size_t n = survey_cells(survey);
    for (size_t i = 0; i < n; i++) {
        const float photons = survey->expected[i] * survey->exposure[i],
                    most = 1.2F * photons + 3 * sqrtf(photons) + 1;
        const bool open = !survey->zone[i] & (photons > 0);
        seen[i] = open ? min_float(survey->counts[i], most) / photons : 0;
        due[i] = open;
    }
    for (int pass = 0; pass < 2; pass++) {
        box_sum(survey, seen, SURROUNDINGS, spare);
        box_sum(survey, due, SURROUNDINGS, spare);
    }
    const float prior = RING_WEIGHT * powf(2 * SURROUNDINGS + 1, 4);
    for (size_t i = 0; i < n; i++)
        survey->expected[i] *= (seen[i] + prior) / (due[i] + prior);
}

static float find_leak(const Rings *rings)
{
    const Survey *survey = rings->survey;
    size_t n = 0;
    for (size_t i = 0; i < survey_cells(survey); i++)
        if (survey->dark[i] && survey->zone[i] && rings->rate[i] < SEED_SHARE * survey->expected[i])
            rings->radius[n++] = rings->rate[i] / survey->expected[i];
    return n > 0 ? shadow_select(rings->radius, n, n / 2) : 0;
}

bool shadow_find_dark_cells(Survey *survey, ReticleError *error)
{
    Rings rings = {.survey = survey,
                   .rate = survey->spare[0],
                   .exposure = survey->spare[1],
                   .radius = survey->spare[2]};
    pool_cells(&rings);
    const bool sorted = sort_into_rings(&rings, error);
    if (sorted) {
        /* The second time, the shadow and its edge no longer count in their rings. */
        for (int pass = 0; pass < 2; pass++) {
            expect_by_rings(&rings);
            find_zone(&rings);
        }
        expect_by_surroundings(&rings);
        find_zone(&rings);
        survey->leak = find_leak(&rings);
    }
    reticle_free(rings.starts);
    reticle_free(rings.levels);
    reticle_free(rings.members);
    return sorted;
}
