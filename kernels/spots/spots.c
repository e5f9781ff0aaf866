/* The spot finder's public functions: its settings, the steps of an analysis, and its results. */
#include "spots/spots.h"

#include <stdatomic.h>
#include <string.h>

#include "core/parallel.h"
#include "spots/finder.h"
#include "spots/threshold.h"

ReticleSpotFinder *reticle_spot_finder_new(ReticleError *error)
{
    ReticleSpotFinder *finder = reticle_alloc_zeroed(1, sizeof *finder, error);
    if (!finder)
        return NULL;
    finder->threshold = (SpotFrame){.radius = RETICLE_SPOTS_DEFAULT_RADIUS,
                                    .sigma_background = RETICLE_SPOTS_DEFAULT_SIGMA_BACKGROUND,
                                    .sigma_strong = RETICLE_SPOTS_DEFAULT_SIGMA_STRONG,
                                    .gain = 1};
    finder->min_spot_size = RETICLE_SPOTS_DEFAULT_MIN_SPOT_SIZE;
    finder->min_spots = RETICLE_SPOTS_DEFAULT_MIN_SPOTS;
    finder->max_spots = RETICLE_SPOTS_DEFAULT_MAX_SPOTS;
    return finder;
}

void reticle_spot_finder_free(ReticleSpotFinder *finder)
{
    if (!finder)
        return;
    reticle_free(finder->user_mask);
    reticle_geometry_free(finder->geometry);
    reticle_scratch_clear(&finder->range_mask);
    reticle_scratch_clear(&finder->probes.memory);
    reticle_scratch_clear(&finder->bitmap);
    reticle_scratch_clear(&finder->scratch);
    spot_labeller_clear(&finder->labeller);
    spot_summary_clear(&finder->summary);
    reticle_free(finder);
}

/* Settings */

static bool check_between(const char *name, double value, double min, double max,
                          ReticleError *error)
{
    if (!(value >= min && value <= max))
        return RETICLE_FAIL(error, INVALID, "%s is %g, but must be from %g to %g", name, value, min,
                            max);
    return true;
}

bool reticle_spot_finder_set_threshold(ReticleSpotFinder *finder, int radius,
                                       double sigma_background, double sigma_strong, double gain,
                                       ReticleError *error)
{
    if (!check_between("kernel-radius", radius, 1, RETICLE_SPOTS_MAX_RADIUS, error) ||
        !check_between("sigma-background", sigma_background, 0, RETICLE_SPOTS_MAX_SIGMA, error) ||
        !check_between("sigma-strong", sigma_strong, 0, RETICLE_SPOTS_MAX_SIGMA, error) ||
        !check_between("gain", gain, RETICLE_SPOTS_MIN_GAIN, RETICLE_SPOTS_MAX_GAIN, error))
        return false;
    finder->threshold.radius = radius;
    finder->threshold.sigma_background = sigma_background;
    finder->threshold.sigma_strong = sigma_strong;
    finder->threshold.gain = gain;
    return true;
}

void reticle_spot_finder_set_min_spot_size(ReticleSpotFinder *finder, size_t n_pixels)
{
    finder->min_spot_size = n_pixels;
}

void reticle_spot_finder_set_min_spots(ReticleSpotFinder *finder, size_t n_spots)
{
    finder->min_spots = n_spots;
}

void reticle_spot_finder_set_max_spots(ReticleSpotFinder *finder, size_t n_spots)
{
    finder->max_spots = n_spots;
}

void reticle_spot_finder_set_valid_range(ReticleSpotFinder *finder, double min_valid,
                                         double max_valid, ReticleSentinel sentinel,
                                         bool sentinel_is_overload)
{
    const ReticleValidRange range = {min_valid, max_valid, sentinel};
    finder->threshold.range = range;
    finder->threshold.sentinel_is_overload = sentinel_is_overload;
    finder->has_range = true;
}

/* A plan takes several frames' time to make, and each series of a scan brings the same mask and
 * geometry again. The next two functions therefore keep the plan if nothing changes. */
bool reticle_spot_finder_set_mask(ReticleSpotFinder *finder, const uint8_t *mask, int width,
                                  int height, ReticleError *error)
{
    if (!mask && !finder->user_mask)
        return true;
    uint8_t *copy = NULL;
    if (mask) {
        if (!reticle_image_check_size(width, height, error))
            return false;
        const size_t size = (size_t)width * (size_t)height;
        if (finder->user_mask && width == finder->mask_width && height == finder->mask_height &&
            memcmp(mask, finder->user_mask, size) == 0)
            return true;
        copy = reticle_alloc(size, 1, error);
        if (!copy)
            return false;
        memcpy(copy, mask, size);
    }
    reticle_free(finder->user_mask);
    finder->user_mask = copy;
    finder->mask_width = width;
    finder->mask_height = height;
    finder->plan_id = 0;
    return true;
}

static bool check_resolution_range(const ReticleGeometry *geometry, double d_min, double d_max,
                                   ReticleError *error)
{
    if (!check_between("d-min", d_min, 0, INFINITY, error) ||
        !check_between("d-max", d_max, 0, INFINITY, error))
        return false;
    if (d_max > 0 && d_min >= d_max)
        return RETICLE_FAIL(error, INVALID,
                            "the resolution range is empty: d-min=%g is not below d-max=%g", d_min,
                            d_max);
    if (!geometry && (d_min > 0 || d_max > 0))
        return RETICLE_FAIL(error, INVALID, "a resolution range needs a geometry");
    return !geometry || reticle_geometry_check_unit(geometry, RETICLE_RADIAL_Q_ANGSTROM, error);
}

bool reticle_spot_finder_set_geometry(ReticleSpotFinder *finder, const ReticleGeometry *geometry,
                                      double d_min, double d_max, ReticleError *error)
{
    if (!check_resolution_range(geometry, d_min, d_max, error))
        return false;
    if (reticle_geometry_equal(geometry, finder->geometry) && d_min == finder->d_min &&
        d_max == finder->d_max)
        return true;
    ReticleGeometry *copy = geometry ? reticle_geometry_copy(geometry, error) : NULL;
    if (geometry && !copy)
        return false;
    reticle_geometry_free(finder->geometry);
    finder->geometry = copy;
    finder->d_min = d_min;
    finder->d_max = d_max;
    finder->plan_id = 0;
    return true;
}

/* The plan: what follows from the settings for one size of frame */

/* Returns the largest 1/d on the frame. That is at a corner unless the scattering angle exceeds 90
 * degrees, so a grid of points is searched. */
static double find_max_inverse_d(const ReticleGeometry *geometry, int width, int height)
{
    const int n_steps = 16;
    double largest = 0;
    for (int row = 0; row <= n_steps; row++)
        for (int column = 0; column <= n_steps; column++) {
            const double x = (double)width * column / n_steps - 0.5,
                         y = (double)height * row / n_steps - 0.5;
            largest = fmax(largest, 1 / reticle_geometry_resolution(geometry, x, y));
        }
    return largest;
}

static bool is_in_range(const ReticleGeometry *geometry, int x, int y, double d_min, double d_max)
{
    const double d = reticle_geometry_resolution(geometry, x, y);
    return d >= d_min && (d_max == 0 || d <= d_max);
}

bool reticle_spots_check_resolution_range(const ReticleGeometry *geometry, int width, int height,
                                          double d_min, double d_max, ReticleError *error)
{
    if (!reticle_image_check_size(width, height, error) ||
        !check_resolution_range(geometry, d_min, d_max, error))
        return false;
    if (d_min == 0 && d_max == 0)
        return true;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            if (is_in_range(geometry, x, y, d_min, d_max))
                return true;
    return RETICLE_FAIL(error, INVALID,
                        "the resolution range is empty: no pixel lies within d-min=%g and "
                        "d-max=%g, in a frame that reaches %.3g angstrom",
                        d_min, d_max, 1 / find_max_inverse_d(geometry, width, height));
}

static void mask_row_outside_range(void *context, size_t y, int slot)
{
    const ReticleSpotFinder *finder = context;
    const size_t first = y * (size_t)finder->width;
    uint8_t *mask = finder->range_mask.data;
    for (int x = 0; x < finder->width; x++)
        mask[first + x] = !is_in_range(finder->geometry, x, (int)y, finder->d_min, finder->d_max) ||
                          (finder->user_mask && finder->user_mask[first + x]);
}

static bool mask_resolution_range(ReticleSpotFinder *finder, int n_threads, ReticleError *error)
{
    if (!reticle_spots_check_resolution_range(finder->geometry, finder->width, finder->height,
                                              finder->d_min, finder->d_max, error) ||
        !reticle_scratch_reserve(&finder->range_mask, (size_t)finder->height, (size_t)finder->width,
                                 error))
        return false;
    reticle_parallel_for(n_threads, (size_t)finder->height, mask_row_outside_range, finder);
    finder->mask = finder->range_mask.data;
    return true;
}

static bool make_plan(ReticleSpotFinder *finder, int width, int height, int n_threads,
                      ReticleError *error)
{
    static atomic_uint_least64_t n_plans;
    finder->plan_id = 0;
    if (finder->user_mask && (width != finder->mask_width || height != finder->mask_height))
        return RETICLE_FAIL(error, INVALID, "the mask is %dx%d, but the frame is %dx%d",
                            finder->mask_width, finder->mask_height, width, height);
    finder->width = width;
    finder->height = height;
    finder->mask = finder->user_mask;
    if (finder->geometry) {
        if (!reticle_geometry_set_frame_size(finder->geometry, width, height, error))
            return false;
        finder->max_inverse_d = find_max_inverse_d(finder->geometry, width, height);
    }
    if ((finder->d_min > 0 || finder->d_max > 0) &&
        !mask_resolution_range(finder, n_threads, error))
        return false;
    if (!ice_place_probes(&finder->probes, finder->geometry, finder->mask, width, height, error))
        return false;
    finder->plan_id = atomic_fetch_add(&n_plans, 1) + 1;
    return true;
}

/* The analysis */

/* The inner loops compare with the sentinel in the pixel's own type, which must be able to hold it.
 */
static ReticleValidRange range_for(const ReticleSpotFinder *finder, ReticleFormat format)
{
    if (!finder->has_range)
        return reticle_valid_range_all(reticle_sentinel_default(format));
    const ReticleFormatInfo *info = reticle_format_info(format);
    ReticleValidRange range = finder->threshold.range;
    if (info->is_integer &&
        (range.sentinel.value < info->lowest || range.sentinel.value > info->highest))
        range.sentinel.enabled = false;
    return range;
}

bool spot_finder_begin(ReticleSpotFinder *finder, const ReticleImage *image, SpotFrame *frame,
                       int n_threads, ReticleError *error)
{
    finder->has_results = false;
    if (!pixel_check_image(image, error))
        return false;
    const bool has_plan =
        finder->plan_id != 0 && image->width == finder->width && image->height == finder->height;
    if (!has_plan && !make_plan(finder, image->width, image->height, n_threads, error))
        return false;
    *frame = finder->threshold;
    frame->image = *image;
    frame->mask = finder->mask;
    frame->range = range_for(finder, image->format);
    spot_summary_start(&finder->summary,
                       &(SpotSummarySettings){finder->min_spot_size, finder->max_spots,
                                              finder->geometry, finder->max_inverse_d});
    return reticle_scratch_reserve(&finder->bitmap, (size_t)image->height,
                                   spot_bitmap_stride(image->width) * sizeof(uint64_t), error) &&
           spot_labeller_start(&finder->labeller, image->width, spot_summary_add, &finder->summary,
                               error);
}

bool spot_finder_end(ReticleSpotFinder *finder, const SpotTotals *totals, const IceVotes *votes,
                     size_t n_strong, ReticleError *error)
{
    spot_labeller_finish(&finder->labeller);
    finder->totals = *totals;
    finder->n_strong = n_strong;
    finder->has_results =
        spot_summary_finish(&finder->summary, finder->probes.is_conclusive ? votes : NULL, error);
    return finder->has_results;
}

/* The words of the bitmap that label_words() takes at once. */
#define LABEL_BATCH 64

/* Returns the pixels of a word that may have a strong neighbour. `above` and `below` are the words
 * of those rows. The first and the last pixel are kept, as their neighbours are in other words. */
static uint64_t drop_isolated(uint64_t bits, uint64_t above, uint64_t below)
{
    return bits & (above | below | bits << 1 | bits >> 1 | 1 | (uint64_t)1 << 63);
}

/* Gives the labeller the strong pixels in `n` words of row `y`, from word `first` on, and returns
 * their number. On a noisy frame most stand alone, and are left out unless one pixel is a spot. */
static size_t label_words(ReticleSpotFinder *finder, const SpotFrame *frame, int y, size_t first,
                          size_t n)
{
    const ReticleImage *image = &frame->image;
    const size_t stride = spot_bitmap_stride(image->width);
    const uint64_t *words = (const uint64_t *)finder->bitmap.data + (size_t)y * stride + first;
    /* Any pixel is kept if it is its own neighbour. */
    const bool keeps_all = finder->min_spot_size < 2;
    const uint64_t *above = y > 0 && !keeps_all ? words - stride : words,
                   *below = y + 1 < image->height ? words + stride : words;
    uint64_t busy = 0;
    for (size_t i = 0; i < n; i++)
        busy |= (uint64_t)(words[i] != 0) << i;

    const size_t pixel_size = reticle_format_info(image->format)->size;
    const uint8_t *next_row =
        (const uint8_t *)reticle_image_row(image, min_int(y + 1, image->height - 1)) +
        first * SPOT_TILE_WIDTH * pixel_size;
    uint64_t kept = 0;
    size_t n_strong = 0;
    for (; busy; busy &= busy - 1) {
        const int i = lowest_bit(busy);
        n_strong += (size_t)spot_count_bits(words[i]);
        kept |= (uint64_t)(drop_isolated(words[i], above[i], below[i]) != 0) << i;
    }
    /* The frame has left the cache by now, and a spot probably goes on in the next row. */
    for (uint64_t left = kept; left; left &= left - 1) {
        const int i = lowest_bit(left);
        __builtin_prefetch(next_row + ((size_t)i * SPOT_TILE_WIDTH + (size_t)lowest_bit(words[i])) *
                                          pixel_size);
    }
    for (; kept; kept &= kept - 1) {
        const int i = lowest_bit(kept);
        for (uint64_t bits = drop_isolated(words[i], above[i], below[i]); bits; bits &= bits - 1) {
            const int x = (int)(first + (size_t)i) * SPOT_TILE_WIDTH + lowest_bit(bits);
            spot_labeller_add(&finder->labeller, x, y, spot_raw_value(frame, image->format, x, y));
        }
    }
    return n_strong;
}

static size_t label_bitmap(ReticleSpotFinder *finder, const SpotFrame *frame)
{
    const size_t stride = spot_bitmap_stride(frame->image.width);
    size_t n_strong = 0;
    for (int y = 0; y < frame->image.height; y++)
        for (size_t first = 0; first < stride; first += LABEL_BATCH)
            n_strong += label_words(finder, frame, y, first, min_size(LABEL_BATCH, stride - first));
    return n_strong;
}

typedef struct {
    ReticleSpotFinder *finder;
    SpotFrame frame;
    size_t n_strong;
    IceVotes votes;
} Analysis;

/* The labelling and the ice votes each take one thread, so they run side by side. */
static void label_or_vote(void *context, size_t task, int slot)
{
    Analysis *analysis = context;
    if (task == 0)
        analysis->n_strong = label_bitmap(analysis->finder, &analysis->frame);
    else
        ice_count_votes(&analysis->finder->probes, &analysis->frame, &analysis->votes);
}

bool reticle_spot_finder_find(ReticleSpotFinder *finder, const ReticleImage *frame, int n_threads,
                              ReticleError *error)
{
    Analysis analysis = {.finder = finder};
    SpotTotals totals;
    if (!spot_finder_begin(finder, frame, &analysis.frame, n_threads, error) ||
        !spots_threshold(&analysis.frame, finder->bitmap.data, &totals, &finder->scratch, n_threads,
                         error))
        return false;
    reticle_parallel_for(n_threads, finder->probes.length > 0 ? 2 : 1, label_or_vote, &analysis);
    return spot_finder_end(finder, &totals, &analysis.votes, analysis.n_strong, error);
}

/* Results */

size_t reticle_spot_finder_count(const ReticleSpotFinder *finder)
{
    return finder->has_results ? finder->summary.count : 0;
}

bool reticle_spot_finder_is_hit(const ReticleSpotFinder *finder)
{
    return reticle_spot_finder_count(finder) >= finder->min_spots;
}

size_t reticle_spot_finder_strong_pixels(const ReticleSpotFinder *finder)
{
    return finder->has_results ? finder->n_strong : 0;
}

int64_t reticle_spot_finder_total(const ReticleSpotFinder *finder)
{
    if (!finder->has_results)
        return 0;
    return finder->totals.whole + llround((double)finder->totals.fraction / SPOT_FRACTION_UNIT);
}

size_t reticle_spot_finder_overloads(const ReticleSpotFinder *finder)
{
    return finder->has_results ? (size_t)finder->totals.n_overloads : 0;
}

double reticle_spot_finder_resolution(const ReticleSpotFinder *finder)
{
    return finder->has_results ? finder->summary.resolution : NAN;
}

bool reticle_spot_finder_can_see_ice(const ReticleSpotFinder *finder)
{
    return finder->has_results && finder->probes.is_conclusive;
}

bool reticle_spot_finder_has_ice(const ReticleSpotFinder *finder)
{
    return finder->has_results && finder->summary.has_ice;
}

size_t reticle_spot_finder_list_length(const ReticleSpotFinder *finder)
{
    return finder->has_results ? finder->summary.list_length : 0;
}

bool reticle_spot_finder_spot(const ReticleSpotFinder *finder, size_t index, double *x, double *y,
                              size_t *n_pixels, double *intensity)
{
    if (index >= reticle_spot_finder_list_length(finder))
        return false;
    const SpotComponent *spot = &finder->summary.list[index];
    if (x)
        *x = spot->x_moment / spot->sum;
    if (y)
        *y = spot->y_moment / spot->sum;
    if (n_pixels)
        *n_pixels = spot->n_pixels;
    if (intensity)
        *intensity = spot->sum;
    return true;
}

bool reticle_spot_finder_strong_mask(const ReticleSpotFinder *finder, const ReticleImage *out,
                                     ReticleError *error)
{
    if (!pixel_check_image(out, error))
        return false;
    if (!finder->has_results)
        return RETICLE_FAIL(error, INVALID, "the finder has not analysed a frame");
    if (out->format != RETICLE_FORMAT_U8 || out->width != finder->width ||
        out->height != finder->height)
        return RETICLE_FAIL(error, INVALID, "the image for the strong pixels must be %dx%d U8",
                            finder->width, finder->height);
    for (int y = 0; y < out->height; y++) {
        const uint64_t *bits =
            (const uint64_t *)finder->bitmap.data + (size_t)y * spot_bitmap_stride(out->width);
        uint8_t *row = reticle_image_row(out, y);
        for (int x = 0; x < out->width; x++)
            row[x] = bits[x / SPOT_TILE_WIDTH] >> x % SPOT_TILE_WIDTH & 1;
    }
    return true;
}
