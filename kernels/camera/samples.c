/* The conversions of samples.h. They run once for each picture file, so they are plain C. */
#include "camera/samples.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "camera/tuning.h"
#include "core/util.h"

/* The number of pixels from which the bulk of an image's values is estimated. A prime keeps them
 * from falling into a few columns. */
#define N_PROBED 4093

/* Copies `n` U8 or U16 samples. The steps are in bytes. */
static void copy_samples(ReticleFormat format, const uint8_t *in, ptrdiff_t in_step, uint8_t *out,
                         ptrdiff_t out_step, int n)
{
    if (format == RETICLE_FORMAT_U16) {
        for (ptrdiff_t x = 0; x < n; x++)
            memcpy(out + x * out_step, in + x * in_step, sizeof(uint16_t));
    } else {
        for (ptrdiff_t x = 0; x < n; x++)
            out[x * out_step] = in[x * in_step];
    }
}

static ptrdiff_t sample_size(const ReticleImage *plane)
{
    assert(plane->format == RETICLE_FORMAT_U8 || plane->format == RETICLE_FORMAT_U16);
    return (ptrdiff_t)reticle_format_info(plane->format)->size;
}

void reticle_samples_extract(const ReticleImage *pixels, int n_samples, int index,
                             const ReticleImage *plane)
{
    const ptrdiff_t size = sample_size(plane);
    for (int y = 0; y < plane->height; y++)
        copy_samples(plane->format, (const uint8_t *)reticle_image_row(pixels, y) + index * size,
                     n_samples * size, reticle_image_row(plane, y), size, plane->width);
}

void reticle_samples_interleave(const ReticleImage planes[3], const ReticleImage *pixels)
{
    const ptrdiff_t size = sample_size(planes);
    for (int y = 0; y < planes->height; y++) {
        uint8_t *out = reticle_image_row(pixels, y);
        memset(out, 0xff, (size_t)(4 * size * planes->width));
        for (int c = 0; c < 3; c++)
            copy_samples(planes->format, reticle_image_row(&planes[c], y), size, out + c * size,
                         4 * size, planes->width);
    }
}

/* Decodes IEEE 754's binary16. Infinities become NaN. */
static float from_half(unsigned bits)
{
    const int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    if (exponent == 31)
        return NAN;
    const float magnitude = exponent == 0 ? ldexpf((float)fraction, -24)
                                          : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static float number_at(const uint8_t *at, ReticleSampleKind kind, size_t size)
{
    if (kind == RETICLE_SAMPLE_FLOAT && size == sizeof(double))
        return (float)*(const UnalignedF64 *)at;
    if (kind == RETICLE_SAMPLE_FLOAT && size == sizeof(float))
        return *(const UnalignedF32 *)at;
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits |= (uint64_t)at[i] << 8 * i;
    if (kind == RETICLE_SAMPLE_FLOAT)
        return from_half((unsigned)bits);
    if (kind == RETICLE_SAMPLE_UNSIGNED)
        return (float)bits;
    const size_t unused = 64 - 8 * size;
    return (float)((int64_t)(bits << unused) >> unused);
}

void reticle_samples_to_float(const void *in, ReticleSampleKind kind, size_t size, size_t step,
                              float *out, size_t n)
{
    assert(size >= 1 && size <= 8);
    for (size_t i = 0; i < n; i++)
        out[i] = number_at((const uint8_t *)in + i * step * size, kind, size);
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Finds the limits beyond which a value is an outlier. They are infinite if the bulk of the image
 * has a single value, as the ground of a drawing does. */
static void find_fences(const ReticleImage *image, double *lowest, double *highest)
{
    float probed[N_PROBED];
    const size_t width = (size_t)image->width, n_pixels = width * (size_t)image->height;
    size_t n = 0;
    for (size_t i = 0; i < N_PROBED; i++) {
        const size_t at = i * n_pixels / N_PROBED;
        probed[n] = ((const float *)reticle_image_row(image, (int)(at / width)))[at % width];
        n += isfinite(probed[n]) != 0;
    }
    *lowest = -INFINITY;
    *highest = INFINITY;
    if (n == 0)
        return;
    qsort(probed, n, sizeof *probed, compare_floats);
    const size_t n_outside = (size_t)(WIDE_SAMPLE_TAIL * (double)n);
    const double low = probed[n_outside], high = probed[n - 1 - n_outside];
    if (high > low) {
        *lowest = low - WIDE_SAMPLE_HEADROOM * (high - low);
        *highest = high + WIDE_SAMPLE_HEADROOM * (high - low);
    }
}

ReticleSampleScale reticle_samples_choose_scale(const ReticleImage *image, bool are_integers)
{
    assert(image->format == RETICLE_FORMAT_F32);
    float min = INFINITY, max = -INFINITY;
    for (int y = 0; y < image->height; y++) {
        const float *row = reticle_image_row(image, y);
        for (int x = 0; x < image->width; x++) {
            if (isfinite(row[x])) {
                min = min_float(min, row[x]);
                max = max_float(max, row[x]);
            }
        }
    }
    if (are_integers && min >= 0 && max <= UINT16_MAX)
        return (ReticleSampleScale){0, 1};
    double lowest, highest;
    find_fences(image, &lowest, &highest);
    const double low = fmax(min, lowest), span = fmin(max, highest) - low;
    if (!(span > 0) || (are_integers && span <= UINT16_MAX))
        return (ReticleSampleScale){floor(low), 1};
    return (ReticleSampleScale){low, UINT16_MAX / span};
}

void reticle_samples_quantise(const ReticleImage *image, ReticleSampleScale scale,
                              const ReticleImage *out)
{
    const double highest = (double)reticle_format_info(out->format)->highest;
    const bool is_deep = sample_size(out) == 2;
    for (int y = 0; y < image->height; y++) {
        const float *in = reticle_image_row(image, y);
        void *row = reticle_image_row(out, y);
        for (int x = 0; x < image->width; x++) {
            const double exact = (in[x] - scale.zero) * scale.gain;
            const int level = exact > 0 ? (int)(fmin(exact, highest) + 0.5) : 0;
            if (is_deep)
                ((UnalignedU16 *)row)[x] = (uint16_t)level;
            else
                ((uint8_t *)row)[x] = (uint8_t)level;
        }
    }
}

void reticle_samples_orient(const ReticleImage *stored, int orientation,
                            const ReticleImage *upright)
{
    assert(orientation >= 1 && orientation <= 8);
    const ptrdiff_t size = sample_size(stored);
    const bool starts_at_right = orientation == 2 || orientation == 3 || orientation >= 7;
    const bool starts_at_bottom =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    /* `start` is the stored pixel that ends up at the top left. */
    const uint8_t *start =
        (const uint8_t *)reticle_image_row(stored, starts_at_bottom ? stored->height - 1 : 0) +
        (starts_at_right ? stored->width - 1 : 0) * size;
    const ptrdiff_t across = starts_at_right ? -size : size,
                    down = starts_at_bottom ? -stored->stride : stored->stride;
    const bool transposes = orientation >= 5;
    for (int y = 0; y < upright->height; y++)
        copy_samples(stored->format, start + y * (transposes ? across : down),
                     transposes ? down : across, reticle_image_row(upright, y), size,
                     upright->width);
}
