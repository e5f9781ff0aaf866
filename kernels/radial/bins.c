/* Works out each pixel's bin and correction, and each row's runs. */
#include "radial/bins.h"

#include <float.h>
#include <math.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/util.h"

typedef struct {
    RadialBins *map;
    const RadialSettings *settings;
    const ReticleGeometry *geometry;
    const uint8_t *mask;
} Job;

static bool is_masked(const Job *job, int x, size_t y)
{
    return job->mask && job->mask[y * (size_t)job->map->width + (size_t)x];
}

static double position(const Job *job, int x, size_t y)
{
    return reticle_geometry_radial(job->geometry, job->settings->unit, x, (double)y);
}

static void measure_row(void *context, size_t y, int slot)
{
    const Job *job = context;
    double min = INFINITY, max = -INFINITY;
    for (int x = 0; x < job->map->width; x++) {
        if (is_masked(job, x, y))
            continue;
        const double at = position(job, x, y);
        min = at < min ? at : min;
        max = at > max ? at : max;
    }
    job->map->rows[y].min = min;
    job->map->rows[y].max = max;
}

/* Finds the least and the greatest position of the pixels that are not masked. */
static bool measure_frame(Job *job, double *min, double *max, int n_threads, ReticleError *error)
{
    const RadialBins *map = job->map;
    reticle_parallel_for(n_threads, (size_t)map->height, measure_row, job);
    *min = INFINITY;
    *max = -INFINITY;
    for (int y = 0; y < map->height; y++) {
        *min = fmin(*min, map->rows[y].min);
        *max = fmax(*max, map->rows[y].max);
    }
    if (*min > *max)
        return RETICLE_FAIL(error, INVALID, "the profile is empty: every pixel is masked");
    return true;
}

/* Always returns false. */
static bool fail_empty_range(Job *job, int n_threads, ReticleError *error)
{
    double min, max;
    if (!measure_frame(job, &min, &max, n_threads, error))
        return false;
    return RETICLE_FAIL(error, INVALID,
                        "the range from min=%g to max=%g is empty: the pixels lie from %g to %g in "
                        "that unit",
                        job->map->min, job->map->max, min, max);
}

static bool choose_range(Job *job, int n_threads, ReticleError *error)
{
    RadialBins *map = job->map;
    const RadialSettings *settings = job->settings;
    if ((isnan(settings->min) || isnan(settings->max)) &&
        !measure_frame(job, &map->min, &map->max, n_threads, error))
        return false;
    if (!isnan(settings->min))
        map->min = settings->min;
    if (!isnan(settings->max))
        map->max = settings->max;
    if (!(map->min < map->max) || map->max <= 0 || !isfinite(map->n_bins / (map->max - map->min)))
        return fail_empty_range(job, n_threads, error);
    return true;
}

/* The weight is at least 1, so that a bin's weights add up to 0 only if it has no pixels. */
static uint32_t weight_of(const Job *job, int x, size_t y)
{
    const RadialSettings *settings = job->settings;
    double correction = 1;
    if (settings->solid_angle)
        correction *= reticle_geometry_solid_angle(job->geometry, x, (double)y);
    if (!isnan(settings->polarization))
        correction *=
            reticle_geometry_polarization(job->geometry, settings->polarization, x, (double)y);
    const double weight = correction * RADIAL_UNIT_WEIGHT + 0.5;
    return weight > 1 ? (uint32_t)weight : 1;
}

static void set_bit(uint64_t *bits, int x)
{
    bits[x / RADIAL_WORD_BITS] |= (uint64_t)1 << x % RADIAL_WORD_BITS;
}

/* A pixel that is not open joins the run on its left, or the row's first run. */
static void bin_row(void *context, size_t y, int slot)
{
    const Job *job = context;
    const RadialBins *map = job->map;
    uint16_t *bins = map->bins + y * (size_t)map->width;
    uint32_t *weights = map->weights + y * (size_t)map->width;
    uint64_t *run_ends = map->run_ends + y * map->row_words;
    RadialRowInfo row = {0};
    /* As in pyFAI, the last edge lies a float's last place past `max`, so that a pixel at `max` is
     * inside it. Without the same shift, a few pixels would fall into other bins than pyFAI's. */
    const double end = map->max * (1 + (double)FLT_EPSILON), scale = map->n_bins / (end - map->min);
    int bin = 0, run_length = 0;
    for (int x = 0; x < map->width; x++) {
        const double at = is_masked(job, x, y) ? NAN : position(job, x, y);
        weights[x] = 0;
        if (at >= map->min && at < end) {
            const int previous = bin;
            bin = min_int((int)((at - map->min) * scale), map->n_bins - 1);
            if (run_length > 0 && bin != previous) {
                set_bit(run_ends, x - 1);
                run_length = 0;
            }
            row.n_runs += run_length++ == 0;
            row.longest_run = max_int(row.longest_run, run_length);
            weights[x] = weight_of(job, x, y);
            set_bit(map->open + y * map->row_words, x);
        }
        bins[x] = (uint16_t)bin;
    }
    if (row.n_runs > 0)
        set_bit(run_ends, map->width - 1);
    map->rows[y] = row;
}

static void list_runs(void *context, size_t y, int slot)
{
    const RadialBins *map = context;
    const uint16_t *bins = map->bins + y * (size_t)map->width;
    uint16_t *out = map->run_bins + map->rows[y].first_run;
    for (size_t word = 0; word < map->row_words; word++)
        for (uint64_t ends = map->run_ends[y * map->row_words + word]; ends; ends &= ends - 1)
            *out++ = bins[word * RADIAL_WORD_BITS + (size_t)lowest_bit(ends)];
}

static bool check_geometry(const RadialSettings *settings, const ReticleGeometry *geometry,
                           ReticleError *error)
{
    if (!reticle_geometry_check_unit(geometry, settings->unit, error))
        return false;
    if ((settings->solid_angle || !isnan(settings->polarization)) &&
        !reticle_geometry_check_unit(geometry, RETICLE_RADIAL_TWO_THETA, error))
        return RETICLE_FAIL_IN(error, "cannot correct for %s",
                               settings->solid_angle ? "solid angle" : "polarization");
    return true;
}

static bool allocate(RadialBins *map, ReticleError *error)
{
    const size_t height = (size_t)map->height, n_pixels = (size_t)map->width * height;
    map->bins = reticle_alloc(n_pixels, sizeof *map->bins, error);
    map->weights = reticle_alloc(n_pixels, sizeof *map->weights, error);
    map->open = reticle_alloc_zeroed(height * map->row_words, sizeof *map->open, error);
    map->run_ends = reticle_alloc_zeroed(height * map->row_words, sizeof *map->run_ends, error);
    map->rows = reticle_alloc_zeroed(height, sizeof *map->rows, error);
    return map->bins && map->weights && map->open && map->run_ends && map->rows;
}

bool radial_bins_build(RadialBins *map, const RadialSettings *settings,
                       const ReticleGeometry *geometry, int width, int height, const uint8_t *mask,
                       int n_threads, ReticleError *error)
{
    *map = (RadialBins){
        .width = width,
        .height = height,
        .n_bins = settings->n_bins,
        .row_words = divide_up((size_t)width, RADIAL_WORD_BITS),
    };
    Job job = {map, settings, geometry, mask};
    if (!check_geometry(settings, geometry, error) || !allocate(map, error) ||
        !choose_range(&job, n_threads, error))
        return false;
    reticle_parallel_for(n_threads, (size_t)height, bin_row, &job);

    size_t n_runs = 0;
    for (int y = 0; y < height; y++) {
        map->rows[y].first_run = n_runs;
        n_runs += map->rows[y].n_runs;
    }
    if (n_runs == 0)
        return fail_empty_range(&job, n_threads, error);
    map->run_bins = reticle_alloc(n_runs, sizeof *map->run_bins, error);
    if (!map->run_bins)
        return false;
    reticle_parallel_for(n_threads, (size_t)height, list_runs, map);
    return true;
}

void radial_bins_clear(RadialBins *map)
{
    reticle_free(map->bins);
    reticle_free(map->weights);
    reticle_free(map->open);
    reticle_free(map->run_ends);
    reticle_free(map->run_bins);
    reticle_free(map->rows);
    *map = (RadialBins){0};
}
