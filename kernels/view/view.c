/* The pixel loops of view.h: range selection, colour mapping and overlays. */
#include "view/view.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "core/parallel.h"
#include "core/pixel.h"
#include "view/tuning.h"

/* Pixels per batch of a row, so that their values fit a small array on the stack. */
#define CHUNK 1024
/* The entries of a colour table: four per level of an 8-bit channel, so that no steps show. */
#define N_COLOURS 1024
#define N_STOPS 9
/* Colours, as 0xRRGGBB. */
#define NO_READING 0x6b7a99
#define OUTLINE 0x00e5ff
/* The size of the array of samples, with room to vary RANGE_SAMPLES by a quarter. */
#define MAX_RANGE_SAMPLES 10240

/* Evenly spaced stops, as 0xRRGGBB. Viridis and inferno are by van der Walt and Smith (CC0). */
static const uint32_t colormaps[][N_STOPS] = {
    [RETICLE_COLORMAP_GRAY] = {0x000000, 0x202020, 0x404040, 0x606060, 0x808080, 0x9f9f9f, 0xbfbfbf,
                               0xdfdfdf, 0xffffff},
    [RETICLE_COLORMAP_VIRIDIS] = {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80,
                                  0x5ec962, 0xaddc30, 0xfde725},
    [RETICLE_COLORMAP_INFERNO] = {0x000004, 0x210c4a, 0x57106e, 0x8a226a, 0xbc3754, 0xe45a31,
                                  0xf98e09, 0xf9cb35, 0xfcffa4},
};

typedef struct {
    ReticleImage values; /* the frame, or a projection's max or count */
    ReticleSentinel sentinel;
    const ReticleProjection *projection;
    ReticleViewPlane plane;

    const ReticleImage *picture;
    double min, per_unit; /* (value - min) * per_unit maps the range to 0..1 */
    bool logarithmic;
    uint32_t colours[N_COLOURS], no_reading;
} View;

/* Reads `n` values from pixel (x, y) on. A pixel with no reading gives NaN. */
static void read_values(const View *view, int x, int y, double *values, int n)
{
    const void *row = reticle_image_row(&view->values, y);
    WITH_FORMAT(view->values.format,
                for (int i = 0; i < n; i++) values[i] = (double)((const Pixel *)row)[x + i])
    for (int i = 0; view->sentinel.enabled && i < n; i++)
        values[i] = values[i] == (double)view->sentinel.value ? NAN : values[i];
    if (!view->projection || view->plane == RETICLE_VIEW_COUNT)
        return;
    const size_t first = (size_t)y * (size_t)view->values.width + (size_t)x;
    const uint32_t *count = view->projection->count + first;
    for (int i = 0; i < n; i++) {
        if (view->plane != RETICLE_VIEW_MAX)
            values[i] = reticle_projection_sum(view->projection, first + (size_t)i) /
                        (view->plane == RETICLE_VIEW_MEAN && count[i] ? count[i] : 1);
        values[i] = count[i] ? values[i] : NAN;
    }
}

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void choose_range(View *view, const ReticleViewSettings *settings)
{
    double min = settings->min, max = settings->max;
    if (!isfinite(min) || !isfinite(max)) {
        double samples[MAX_RANGE_SAMPLES];
        const size_t width = (size_t)view->values.width,
                     pixels = width * (size_t)view->values.height,
                     wanted = min_size(pixels, (size_t)min_int(RANGE_SAMPLES, MAX_RANGE_SAMPLES));
        size_t n = 0;
        for (size_t i = 0; i < wanted; i++) {
            const size_t pixel = i * pixels / wanted;
            read_values(view, (int)(pixel % width), (int)(pixel / width), &samples[n], 1);
            n += isfinite(samples[n]) != 0;
        }
        qsort(samples, n, sizeof *samples, compare_values);
        const size_t outliers = (size_t)((double)n * RANGE_OUTLIER_FRACTION);
        if (!isfinite(min))
            min = n ? samples[outliers] : 0;
        if (!isfinite(max))
            max = n ? samples[n - 1 - outliers] : 0;
        /* A flat frame has an empty range. It is widened, so that single counts among zeros still
         * show, and a constant count is bright. */
        if (max <= min && isfinite(settings->max))
            min = max - 1;
        else if (max <= min && !isfinite(settings->min) && min > 0)
            min = 0;
    }
    view->min = min;
    view->per_unit = max > min ? 1 / (max - min) : 1;
}

static uint32_t pack(const ReticleViewSettings *settings, uint32_t rgb)
{
    return 0xff000000 |
           (settings->blue_first ? rgb : (rgb & 0xff) << 16 | (rgb & 0xff00) | rgb >> 16);
}

static void choose_colours(View *view, const ReticleViewSettings *settings)
{
    const uint32_t *stops = colormaps[settings->colormap];
    for (int i = 0; i < N_COLOURS; i++) {
        const float at = (float)i * (N_STOPS - 1) / (N_COLOURS - 1);
        const int stop = min_int((int)at, N_STOPS - 2);
        uint32_t rgb = 0;
        for (int shift = 0; shift < 24; shift += 8) {
            const float from = (float)(stops[stop] >> shift & 0xff),
                        to = (float)(stops[stop + 1] >> shift & 0xff);
            rgb |= (uint32_t)lrintf(from + (at - (float)stop) * (to - from)) << shift;
        }
        view->colours[i] = pack(settings, rgb);
    }
    view->no_reading = pack(settings, NO_READING);
}

static void draw_row(void *context, size_t y, int slot)
{
    const View *view = context;
    UnalignedU32 *out = reticle_image_row(view->picture, (int)y);
    const float per_log = 1 / logf((float)LOG_SCALE_RATIO);
    for (int x = 0; x < view->values.width; x += CHUNK) {
        const int n = min_int(CHUNK, view->values.width - x);
        double values[CHUNK];
        read_values(view, x, (int)y, values, n);
        for (int i = 0; i < n; i++) {
            float level =
                min_float(max_float((float)((values[i] - view->min) * view->per_unit), 0), 1);
            if (view->logarithmic)
                level = logf(1 + (float)(LOG_SCALE_RATIO - 1) * level) * per_log;
            out[x + i] = isnan(values[i]) ? view->no_reading
                                          : view->colours[(int)(level * (N_COLOURS - 1) + 0.5F)];
        }
    }
}

static void draw(View *view, const ReticleViewSettings *settings, int n_threads)
{
    assert(view->picture->width == view->values.width &&
           view->picture->height == view->values.height);
    assert((size_t)settings->colormap < N_ELEMENTS(colormaps));
    view->logarithmic = settings->scale == RETICLE_VIEW_LOG;
    choose_range(view, settings);
    choose_colours(view, settings);
    reticle_parallel_for(n_threads, (size_t)view->values.height, draw_row, view);
}

void reticle_view_frame(const ReticleImage *frame, ReticleSentinel sentinel,
                        const ReticleViewSettings *settings, const ReticleImage *picture,
                        int n_threads)
{
    draw(&(View){.values = *frame, .sentinel = sentinel, .picture = picture}, settings, n_threads);
}

void reticle_view_projection(const ReticleProjection *projection, ReticleViewPlane plane,
                             const ReticleViewSettings *settings, const ReticleImage *picture,
                             int n_threads)
{
    const bool count = plane == RETICLE_VIEW_COUNT;
    const ReticleImage values =
        reticle_image_packed(count ? (void *)projection->count : projection->max, projection->width,
                             projection->height, count ? RETICLE_FORMAT_U32 : projection->format);
    draw(&(View){.values = values, .projection = projection, .plane = plane, .picture = picture},
         settings, n_threads);
}

void reticle_view_outline(const uint8_t *marks, bool blue_first, const ReticleImage *picture)
{
    const uint32_t colour = pack(&(ReticleViewSettings){.blue_first = blue_first}, OUTLINE);
    const int width = picture->width, height = picture->height,
              thickness = 1 + min_int(width, height) / OUTLINE_PIXELS_PER_THICKNESS;
    for (int y = 0; y < height; y++) {
        const uint8_t *row = marks + (size_t)y * (size_t)width,
                      *above = marks + (size_t)max_int(y - thickness, 0) * (size_t)width,
                      *below = marks + (size_t)min_int(y + thickness, height - 1) * (size_t)width;
        UnalignedU32 *out = reticle_image_row(picture, y);
        for (int x = 0; x < width; x++)
            if (row[x] && !(above[x] && below[x] && row[max_int(x - thickness, 0)] &&
                            row[min_int(x + thickness, width - 1)]))
                out[x] = colour;
    }
}

/* Returns the mean colour of the bins that are set in `bits`, at half brightness. */
static uint32_t tint_of(unsigned bits, const float hues[16][3])
{
    float sum[3] = {0};
    for (unsigned left = bits; left; left &= left - 1)
        for (int channel = 0; channel < 3; channel++)
            sum[channel] += hues[__builtin_ctz(left)][channel];
    uint32_t tint = 0;
    for (int channel = 0; bits && channel < 3; channel++)
        tint |= (uint32_t)(128 * sum[channel] / (float)__builtin_popcount(bits))
                << (16 - 8 * channel);
    return tint;
}

void reticle_view_orientations(const ReticleImage *spread, int level, const ReticleImage *picture)
{
    assert(spread->format == RETICLE_FORMAT_U8 || spread->format == RETICLE_FORMAT_U16);
    assert((picture->height - 1) >> level < spread->height);
    const bool has_16_bins = spread->format == RETICLE_FORMAT_U16;
    float hues[16][3];
    for (int bin = 0; bin < 16; bin++)
        for (int channel = 0; channel < 3; channel++)
            hues[bin][channel] = (float)fmin(
                fmax(0.5 + cos(2 * M_PI * (bin / (has_16_bins ? 16.0 : 8.0) - channel / 3.0)), 0),
                1);
    for (int y = 0; y < picture->height; y++) {
        const void *bits = reticle_image_row(spread, y >> level);
        UnalignedU32 *row = reticle_image_row(picture, y);
        for (int cell = 0; cell < spread->width; cell++) {
            const uint32_t tint = tint_of(has_16_bins ? ((const UnalignedU16 *)bits)[cell]
                                                      : ((const uint8_t *)bits)[cell],
                                          hues);
            for (int x = cell << level; x < min_int((cell + 1) << level, picture->width); x++)
                row[x] = 0xff000000 | ((row[x] >> 1 & 0x7f7f7f) + tint);
        }
    }
}
