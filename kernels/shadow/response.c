/* Estimates the detector's offset, gain and read noise by the photon transfer method.
 *
 * The variance of a pixel's readings is gain * (mean - offset) plus the read noise. Mean and
 * variance are measured in small patches all over the frame, and a line is drawn through the
 * darkest patches and the typical ones. That line cannot tell the read noise from a lower offset,
 * so the reading behind the beam stop corrects the offset later. */
#include <stdlib.h>

#include "core/memory.h"
#include "core/stats.h"
#include "shadow/context.h"
#include "shadow/tuning.h"

/* The side of a patch, in pixels. It is a multiple of 4. */
#define PATCH_SIZE 8
/* The gain is kept within this factor of 1, so that the conversion to photons fits in a float. */
#define MAX_GAIN 1e30

/* The mean and the variance of one reading. */
typedef struct {
    double mean, variance;
} Moments;

/* Measures the patch whose first pixel is (x, y). The variance comes from a - b - c + d over the
 * corners of small squares, which cancels any slope. The corners are two pixels apart, because a
 * phosphor spreads a photon over adjacent pixels. Returns false if the patch is mostly invalid. */
static bool measure_patch(const ShadowContext *context, int x, int y, Moments *patch)
{
    double sums[PATCH_SIZE][PATCH_SIZE], frames[PATCH_SIZE][PATCH_SIZE];
    for (int row = 0; row < PATCH_SIZE; row++)
        shadow_read_sums(context, x, y + row, PATCH_SIZE, sums[row], frames[row]);
    static const int corners[] = {0, 1, 4, 5};
    Moments total = {0};
    int n = 0;
    for (size_t i = 0; i < N_ELEMENTS(corners) * N_ELEMENTS(corners); i++) {
        const int top = corners[i / N_ELEMENTS(corners)], left = corners[i % N_ELEMENTS(corners)];
        const double count = frames[top][left];
        if (count == 0 || frames[top][left + 2] != count || frames[top + 2][left] != count ||
            frames[top + 2][left + 2] != count)
            continue;
        const double rising = sums[top][left] + sums[top + 2][left + 2],
                     falling = sums[top][left + 2] + sums[top + 2][left];
        total.mean += (rising + falling) / (4 * count);
        total.variance += (rising - falling) * (rising - falling) / (4 * count);
        n++;
    }
    if (n < PATCH_SIZE || !isfinite(total.variance) || !isfinite(total.mean))
        return false;
    *patch = (Moments){total.mean / n, total.variance / n};
    return true;
}

static int compare_doubles(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_mean(const void *first, const void *second)
{
    const Moments *a = first, *b = second;
    const int order = compare_doubles(a->mean, b->mean);
    return order != 0 ? order : compare_doubles(a->variance, b->variance);
}

/* Fills `patches`, darkest first, and returns their number. Patches of zeros are left out, because
 * they may have no sensor, as in the corners round an image plate. */
static size_t measure_patches(const ShadowContext *context, int spacing, Moments *patches)
{
    size_t n = 0;
    for (int y = 0; y <= context->projection->height - PATCH_SIZE; y += spacing)
        for (int x = 0; x <= context->projection->width - PATCH_SIZE; x += spacing)
            if (measure_patch(context, x, y, &patches[n]))
                n += patches[n].mean != 0 || patches[n].variance != 0;
    qsort(patches, n, sizeof *patches, by_mean);
    return n;
}

/* Averages `n` patches, without those whose variance a spot or an edge has raised. */
static Moments average(const Moments *patches, size_t n, double *scratch)
{
    for (size_t i = 0; i < n; i++)
        scratch[i] = patches[i].variance;
    const double limit = PATCH_MAX_VARIANCE * reticle_median_double(scratch, n);
    Moments total = {0};
    double n_used = 0;
    for (size_t i = 0; i < n; i++) {
        if (patches[i].variance > limit)
            continue;
        total.mean += patches[i].mean;
        total.variance += patches[i].variance;
        n_used++;
    }
    return (Moments){total.mean / n_used, total.variance / n_used};
}

/* Returns whether the readings are photon counts, whose variance is their mean. */
static bool counts_photons(Moments dark, Moments typical)
{
    return typical.variance > typical.mean / COUNTER_TOLERANCE &&
           typical.variance < typical.mean * COUNTER_TOLERANCE &&
           dark.mean - COUNTER_TOLERANCE * dark.variance <= COUNTER_MAX_OFFSET * typical.mean;
}

/* Returns the mean reading at which the variance would be 0. */
static double extrapolate_zero(Moments dark, Moments typical)
{
    if (counts_photons(dark, typical) || typical.variance == 0)
        return 0;
    /* Read noise can make the two variances nearly equal, and then the line's slope is unknown. */
    const double ratio = fmin(dark.variance / typical.variance, MAX_VARIANCE_RATIO);
    return dark.mean - (typical.mean - dark.mean) * ratio / (1 - ratio);
}

static Response fit_response(Moments dark, Moments typical, double offset, double gain)
{
    const double zero = extrapolate_zero(dark, typical);
    if (isnan(gain)) {
        const bool is_known = typical.variance > 0 && typical.mean > zero;
        gain = is_known && !counts_photons(dark, typical) ? typical.variance / (typical.mean - zero)
                                                          : 1;
    }
    gain = fmin(fmax(gain, 1 / MAX_GAIN), MAX_GAIN);
    /* An offset is negative only if the readings are, as after too large a dark correction. */
    if (isnan(offset))
        offset = fmax(zero, fmin(dark.mean, 0));
    const double unexplained = typical.variance / (gain * gain) - (typical.mean - offset) / gain;
    const bool has_read_noise = offset > zero && unexplained > 0;
    return (Response){offset, gain, has_read_noise ? (float)fmin(unexplained, 1e20) : 0};
}

bool shadow_estimate_response(ShadowContext *context, double offset, double gain,
                              ReticleError *error)
{
    const size_t width = (size_t)context->projection->width,
                 height = (size_t)context->projection->height;
    const int spacing = max_int((int)sqrt((double)(width * height) / N_PATCHES), PATCH_SIZE);
    const size_t capacity = divide_up(width, (size_t)spacing) * divide_up(height, (size_t)spacing);
    Moments *patches = reticle_alloc(capacity, sizeof *patches + sizeof(double), error);
    if (!patches)
        return false;
    double *scratch = (double *)(patches + capacity);
    const size_t n = measure_patches(context, spacing, patches);
    Moments dark = {0}, typical = {0};
    if (n >= 8 * (size_t)MIN_DARK_PATCHES) {
        /* The brighter half holds the rings and the spots. */
        typical = average(patches + n / 4, n / 4, scratch);
        const double lowest = patches[MIN_DARK_PATCHES / 2].mean,
                     limit = lowest + DARK_PATCH_RANGE * (typical.mean - lowest);
        size_t n_dark = MIN_DARK_PATCHES;
        while (n_dark < n / 4 && patches[n_dark].mean < limit)
            n_dark++;
        dark = average(patches, n_dark, scratch);
    }
    context->response = fit_response(dark, typical, offset, gain);
    reticle_free(patches);
    return true;
}

/* Returns the rate that all but the darkest few of the cells exceed, or 0 if no cell counted. */
static float lowest_common_rate(const ShadowContext *context)
{
    const Grid *cells = &context->cells;
    float *rates = context->scratch[0];
    size_t n = 0;
    for (size_t i = 0; i < grid_size(cells); i++)
        if (cells->exposure[i] > 0 && cells->photons[i] > 0)
            rates[n++] = cells->photons[i] / cells->exposure[i];
    return n > 0 ? reticle_select(rates, n, (size_t)(OFFSET_QUANTILE * (float)n)) : 0;
}

void shadow_refine_offset(ShadowContext *context)
{
    Response *response = &context->response;
    Rim *rim = &context->rim;
    const bool is_counter = response->offset == 0 && response->gain == 1;
    const float plausible = is_counter ? COUNTER_STOP_TRANSMISSION : STOP_TRANSMISSION;
    const float cell_size = (float)context->cells.cell_size;
    if (!rim->is_found || (rim->inner_rate >= 0 && rim->inner_rate <= plausible * rim->outer_rate))
        return;
    if (is_counter && rim->inner_rate * cell_size * cell_size < OFFSET_MIN_PHOTONS)
        return;
    /* An offset lies under the whole frame. Air scatter behind the stop does not. */
    const float excess = min_float(rim->inner_rate, lowest_common_rate(context));
    for (size_t i = 0; i < grid_size(&context->cells); i++)
        context->cells.photons[i] -= excess * context->cells.exposure[i];
    rim->inner_rate -= excess;
    rim->outer_rate -= excess;
    response->offset += excess * response->gain;
    response->read_variance = max_float(response->read_variance + excess, 0);
}
