/* The radial profile on the CPU: the argument checks, the threads and the sums of corrections. */
#include "radial/radial.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/pixel.h"
#include "radial/radial_private.h"

#define DEFAULT_BINS 1000

/* A band has at least MIN_BAND_PIXELS, which outweigh the scheduling of its task, and at least
 * MIN_PIXELS_PER_BIN for each bin, which outweigh clearing and merging its sums. */
#define MAX_BANDS 48
#define MIN_BAND_PIXELS ((size_t)32 << 10)
#define MIN_PIXELS_PER_BIN 32
#define MERGED_BINS 512

ReticleRadial *reticle_radial_new(ReticleError *error)
{
    ReticleRadial *radial = reticle_alloc_zeroed(1, sizeof *radial, error);
    if (radial)
        radial->settings = (RadialSettings){RETICLE_RADIAL_Q_NM, DEFAULT_BINS, NAN, NAN, true, NAN};
    return radial;
}

static void forget_preparation(ReticleRadial *radial)
{
    radial_bins_clear(&radial->map);
    reticle_free(radial->counted);
    reticle_free(radial->bands);
    reticle_free(radial->band_memory);
    reticle_free(radial->intensity);
    reticle_free(radial->sigma);
    *radial = (ReticleRadial){.settings = radial->settings};
}

void reticle_radial_free(ReticleRadial *radial)
{
    if (radial)
        forget_preparation(radial);
    reticle_free(radial);
}

bool reticle_radial_set_bins(ReticleRadial *radial, ReticleRadialUnit unit, int n_bins, double min,
                             double max, ReticleError *error)
{
    if ((unsigned)unit > RETICLE_RADIAL_PIXELS)
        return RETICLE_FAIL(error, INVALID, "%d is not a radial unit", (int)unit);
    if (n_bins < 1 || n_bins > RETICLE_RADIAL_MAX_BINS)
        return RETICLE_FAIL(error, INVALID, "bins=%d: there must be from 1 to %d bins", n_bins,
                            RETICLE_RADIAL_MAX_BINS);
    if (isinf(min) || isinf(max))
        return RETICLE_FAIL(error, INVALID, "min and max must be finite");
    if (min >= max)
        return RETICLE_FAIL(error, INVALID, "the range from min=%g to max=%g is empty", min, max);
    forget_preparation(radial);
    radial->settings.unit = unit;
    radial->settings.n_bins = n_bins;
    radial->settings.min = min;
    radial->settings.max = max;
    return true;
}

bool reticle_radial_set_corrections(ReticleRadial *radial, bool solid_angle, double polarization,
                                    ReticleError *error)
{
    if (fabs(polarization) > 1)
        return RETICLE_FAIL(error, INVALID, "polarization=%g: the factor must be from -1 to 1",
                            polarization);
    forget_preparation(radial);
    radial->settings.solid_angle = solid_angle;
    radial->settings.polarization = polarization;
    return true;
}

/* Each array of each band starts on a cache line of its own. */
static bool allocate_bands(ReticleRadial *radial, ReticleError *error)
{
    const RadialBins *map = &radial->map;
    const size_t n_pixels = (size_t)map->width * (size_t)map->height, n_bins = (size_t)map->n_bins;
    const size_t most =
        min_size(n_pixels / MIN_BAND_PIXELS, n_pixels / n_bins / MIN_PIXELS_PER_BIN);
    radial->n_bands = clamp_int((int)most, 1, min_int(MAX_BANDS, map->height));

    const size_t sums_size = round_up(n_bins * sizeof(RadialSum), RETICLE_ALIGNMENT);
    const size_t bitmap_size = round_up(map->row_words * sizeof(uint64_t), RETICLE_ALIGNMENT);
    const size_t scratch_size = (map->row_words + 1) * RADIAL_WORD_BITS * sizeof(uint32_t);
    const size_t band_size = 3 * sums_size + bitmap_size + scratch_size;
    radial->bands = reticle_alloc((size_t)radial->n_bands, sizeof(RadialBand), error);
    radial->band_memory = reticle_alloc_zeroed((size_t)radial->n_bands, band_size, error);
    if (!radial->bands || !radial->band_memory)
        return false;
    for (int i = 0; i < radial->n_bands; i++) {
        uint8_t *memory = (uint8_t *)radial->band_memory + (size_t)i * band_size;
        radial->bands[i] = (RadialBand){
            .sums = (RadialSum *)memory,
            .weights = (int64_t *)(memory + sums_size),
            .projection_weights = (double *)(memory + 2 * sums_size),
            .row_counted = (uint64_t *)(memory + 3 * sums_size),
            .row_scratch = memory + 3 * sums_size + bitmap_size,
        };
    }
    return true;
}

static void clear_profile(ReticleRadial *radial)
{
    for (int bin = 0; bin < radial->map.n_bins; bin++)
        radial_finish_bin(radial, bin, 0, 0);
}

static bool allocate_results(ReticleRadial *radial, ReticleError *error)
{
    const RadialBins *map = &radial->map;
    radial->counted =
        reticle_alloc_zeroed((size_t)map->height * map->row_words, sizeof(uint64_t), error);
    radial->intensity = reticle_alloc((size_t)map->n_bins, sizeof(double), error);
    radial->sigma = reticle_alloc((size_t)map->n_bins, sizeof(double), error);
    return radial->counted && radial->intensity && radial->sigma;
}

bool reticle_radial_prepare(ReticleRadial *radial, const ReticleGeometry *geometry, int width,
                            int height, const uint8_t *mask, int n_threads, ReticleError *error)
{
    static atomic_uint_least64_t n_preparations;
    forget_preparation(radial);
    if (!geometry)
        return RETICLE_FAIL(error, INVALID, "a profile needs a geometry");
    ReticleGeometry *sized = reticle_geometry_copy(geometry, error);
    const bool is_ready = sized && reticle_geometry_set_frame_size(sized, width, height, error) &&
                          radial_bins_build(&radial->map, &radial->settings, sized, width, height,
                                            mask, n_threads, error) &&
                          allocate_bands(radial, error) && allocate_results(radial, error);
    reticle_geometry_free(sized);
    if (!is_ready) {
        forget_preparation(radial);
        return false;
    }
    clear_profile(radial);
    radial->serial = atomic_fetch_add(&n_preparations, 1) + 1;
    return true;
}

static bool check_size(const ReticleRadial *radial, int width, int height, ReticleError *error)
{
    if (!radial->serial)
        return RETICLE_FAIL(error, INVALID, "reticle_radial_prepare() must succeed first");
    if (width != radial->map.width || height != radial->map.height)
        return RETICLE_FAIL(error, INVALID, "the frame is %dx%d, and the profile is for %dx%d",
                            width, height, radial->map.width, radial->map.height);
    return true;
}

bool radial_check_frame(const ReticleRadial *radial, const ReticleImage *frame,
                        ReticleValidRange range, RadialLimits *limits, bool *has_values,
                        ReticleError *error)
{
    if (!pixel_check_image(frame, error) || !check_size(radial, frame->width, frame->height, error))
        return false;
    *limits = (RadialLimits){.range = range};
    *has_values =
        range.min <= range.max &&
        (!reticle_format_info(frame->format)->is_integer ||
         reticle_valid_range_bounds(range, frame->format, &limits->lowest, &limits->highest));
    return true;
}

void radial_finish_bin(ReticleRadial *radial, int bin, double sum, double weight)
{
    const double correction = weight / RADIAL_UNIT_WEIGHT;
    radial->intensity[bin] = weight > 0 ? sum / correction : NAN;
    radial->sigma[bin] = weight > 0 && sum >= 0 ? sqrt(sum) / correction : NAN;
}

static int first_row(const ReticleRadial *radial, size_t band)
{
    return (int)(band * (size_t)radial->map.height / (size_t)radial->n_bands);
}

/* Brings the band's sums of weights from the pixels that the last frame counted in row `y` to those
 * that this one did. */
static void update_weights(const ReticleRadial *radial, const RadialBand *band, int y)
{
    const RadialBins *map = &radial->map;
    uint64_t *before = radial->counted + (size_t)y * map->row_words;
    if (!memcmp(before, band->row_counted, map->row_words * sizeof *before))
        return;
    for (size_t word = 0; word < map->row_words; word++) {
        const uint64_t now = band->row_counted[word];
        const size_t first = (size_t)y * (size_t)map->width + word * RADIAL_WORD_BITS;
        for (uint64_t changed = now ^ before[word]; changed; changed &= changed - 1) {
            const int bit = lowest_bit(changed);
            const int64_t weight = map->weights[first + (size_t)bit];
            band->weights[map->bins[first + (size_t)bit]] += now >> bit & 1 ? weight : -weight;
        }
        before[word] = now;
    }
}

typedef struct {
    const ReticleRadial *radial;
    const ReticleImage *frame;
    RadialLimits limits;
    RadialAddRow add_row;
} FrameJob;

static void add_band(void *context, size_t index, int slot)
{
    const FrameJob *job = context;
    const RadialBins *map = &job->radial->map;
    const RadialBand *band = &job->radial->bands[index];
    memset(band->sums, 0, (size_t)map->n_bins * sizeof *band->sums);
    for (int y = first_row(job->radial, index); y < first_row(job->radial, index + 1); y++) {
        const RadialRowInfo *info = &map->rows[y];
        if (info->n_runs == 0)
            continue;
        const RadialRow row = {
            .pixels = reticle_image_row(job->frame, y),
            .width = map->width,
            .bins = map->bins + (size_t)y * (size_t)map->width,
            .open = map->open + (size_t)y * map->row_words,
            .run_ends = map->run_ends + (size_t)y * map->row_words,
            .run_bins = map->run_bins + info->first_run,
            .n_runs = info->n_runs,
            .longest_run = info->longest_run,
            .counted = band->row_counted,
            .scratch = band->row_scratch,
        };
        job->add_row(&row, &job->limits, band->sums);
        update_weights(job->radial, band, y);
    }
}

/* Adds up the bands a few bins at a time, so that each band's sums are read in order. */
static void merge_bands(ReticleRadial *radial, bool is_integer)
{
    for (int first = 0; first < radial->map.n_bins; first += MERGED_BINS) {
        const int n = min_int(MERGED_BINS, radial->map.n_bins - first);
        int64_t integers[MERGED_BINS] = {0}, weights[MERGED_BINS] = {0};
        double reals[MERGED_BINS] = {0};
        for (const RadialBand *band = radial->bands; band < radial->bands + radial->n_bands;
             band++) {
            for (int i = 0; i < n; i++) {
                if (is_integer)
                    integers[i] += band->sums[first + i].integer;
                else
                    reals[i] += band->sums[first + i].real;
                weights[i] += band->weights[first + i];
            }
        }
        for (int i = 0; i < n; i++)
            radial_finish_bin(radial, first + i, is_integer ? (double)integers[i] : reals[i],
                              (double)weights[i]);
    }
}

bool reticle_radial_integrate(ReticleRadial *radial, const ReticleImage *frame, double min_valid,
                              double max_valid, ReticleSentinel sentinel, int n_threads,
                              ReticleError *error)
{
    const ReticleValidRange range = {min_valid, max_valid, sentinel};
    FrameJob job = {.radial = radial, .frame = frame};
    bool has_values;
    if (!radial_check_frame(radial, frame, range, &job.limits, &has_values, error))
        return false;
    if (!has_values) {
        clear_profile(radial);
        return true;
    }
    RadialDsp dsp;
    radial_dsp_init(&dsp);
    job.add_row = dsp.add_row[frame->format];
    reticle_parallel_for(n_threads, (size_t)radial->n_bands, add_band, &job);

    merge_bands(radial, reticle_format_info(frame->format)->is_integer);
    return true;
}

typedef struct {
    const ReticleRadial *radial;
    const ReticleProjection *projection;
    ReticleValidRange range;
} ProjectionJob;

/* The sums are doubles, because those of a long run times a bin's pixels can pass 64 bits. */
static void add_projection_band(void *context, size_t index, int slot)
{
    const ProjectionJob *job = context;
    const RadialBins *map = &job->radial->map;
    const RadialBand *band = &job->radial->bands[index];
    memset(band->sums, 0, (size_t)map->n_bins * sizeof *band->sums);
    memset(band->projection_weights, 0, (size_t)map->n_bins * sizeof(double));
    const size_t end = (size_t)first_row(job->radial, index + 1) * (size_t)map->width;
    for (size_t i = (size_t)first_row(job->radial, index) * (size_t)map->width; i < end; i++) {
        const double count = job->projection->count[i];
        const double sum = reticle_projection_sum(job->projection, i);
        if (!map->weights[i] || count == 0 || !(sum >= job->range.min * count) ||
            !(sum <= job->range.max * count))
            continue;
        band->sums[map->bins[i]].real += sum;
        band->projection_weights[map->bins[i]] += count * map->weights[i];
    }
}

bool reticle_radial_integrate_projection(ReticleRadial *radial, const ReticleProjection *projection,
                                         double min_valid, double max_valid,
                                         ReticleSentinel sentinel, int n_threads,
                                         ReticleError *error)
{
    const ReticleValidRange range = {min_valid, max_valid, sentinel};
    if (!check_size(radial, projection->width, projection->height, error) ||
        !pixel_check_format(projection->format, error))
        return false;
    if (!projection->sum || !projection->count)
        return RETICLE_FAIL(error, INVALID, "the projection has no memory");
    ProjectionJob job = {radial, projection, range};
    reticle_parallel_for(n_threads, (size_t)radial->n_bands, add_projection_band, &job);
    for (int bin = 0; bin < radial->map.n_bins; bin++) {
        double sum = 0, weight = 0;
        for (const RadialBand *band = radial->bands; band < radial->bands + radial->n_bands;
             band++) {
            sum += band->sums[bin].real;
            weight += band->projection_weights[bin];
        }
        radial_finish_bin(radial, bin, sum, weight);
    }
    return true;
}

double reticle_radial_min(const ReticleRadial *radial)
{
    return radial->map.min;
}

double reticle_radial_max(const ReticleRadial *radial)
{
    return radial->map.max;
}

const double *reticle_radial_intensity(const ReticleRadial *radial)
{
    return radial->intensity;
}

const double *reticle_radial_sigma(const ReticleRadial *radial)
{
    return radial->sigma;
}
