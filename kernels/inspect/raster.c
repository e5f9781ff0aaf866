#include "inspect/raster.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/util.h"

#define MAX_BLUR_RADIUS 12
/* The lengths of a step along an axis and along a diagonal, in the ratio of about 1 to sqrt(2). */
#define AXIS_STEP 5
#define DIAGONAL_STEP 7

uint8_t inspect_pixel_near(const ReticleImage *image, float x, float y)
{
    const uint8_t *row = reticle_image_row(image, clamp_int((int)lrintf(y), 0, image->height - 1));
    return row[clamp_int((int)lrintf(x), 0, image->width - 1)];
}

bool inspect_alloc_like(const ReticleImage *like, uint8_t value, ReticleImage *image,
                        ReticleError *error)
{
    if (!reticle_image_alloc(image, like->width, like->height, RETICLE_FORMAT_U8, error))
        return false;
    memset(image->data, value, inspect_n_pixels(image));
    return true;
}

bool inspect_pad(const ReticleImage *image, int margin, int fill, ReticleImage *padded,
                 ReticleError *error)
{
    if (!reticle_image_alloc(padded, image->width + 2 * margin, image->height + 2 * margin,
                             RETICLE_FORMAT_U8, error))
        return false;
    for (int y = 0; y < padded->height; y++) {
        uint8_t *row = reticle_image_row(padded, y);
        for (int x = 0; x < padded->width; x++) {
            const bool is_inside =
                reticle_rect_contains(reticle_image_bounds(image), x - margin, y - margin);
            row[x] = is_inside || fill < 0
                         ? inspect_pixel_near(image, (float)(x - margin), (float)(y - margin))
                         : (uint8_t)fill;
        }
    }
    return true;
}

bool inspect_blur(const ReticleImage *image, float sigma, ReticleImage *blurred,
                  ReticleError *error)
{
    const int radius = (int)ceilf(3 * sigma), width = image->width;
    assert(radius >= 0 && radius <= MAX_BLUR_RADIUS);
    float weights[2 * MAX_BLUR_RADIUS + 1] = {0}, total = 0;
    for (int k = -radius; k <= radius; k++)
        total += weights[radius + k] = k == 0 ? 1 : expf(-0.5F * (float)(k * k) / (sigma * sigma));
    float *memory = reticle_alloc_zeroed((size_t)width + 2 * (size_t)radius, sizeof *memory, error);
    if (!memory || !reticle_image_alloc(blurred, width, image->height, RETICLE_FORMAT_U16, error)) {
        reticle_free(memory);
        return false;
    }
    float *sums = memory + radius;
    for (int y = 0; y < image->height; y++) {
        memset(sums, 0, (size_t)width * sizeof *sums);
        for (int k = -radius; k <= radius; k++) {
            const uint8_t *row = reticle_image_row(image, clamp_int(y + k, 0, image->height - 1));
            for (int x = 0; x < width; x++)
                sums[x] += weights[radius + k] * (float)row[x];
        }
        for (int k = 1; k <= radius; k++) {
            sums[-k] = sums[0];
            sums[width - 1 + k] = sums[width - 1];
        }
        uint16_t *out = reticle_image_row(blurred, y);
        for (int x = 0; x < width; x++) {
            float sum = 0;
            for (int k = -radius; k <= radius; k++)
                sum += weights[radius + k] * sums[x + k];
            out[x] = (uint16_t)(sum * 256 / (total * total) + 0.5F);
        }
    }
    reticle_free(memory);
    return true;
}

/* This is the chamfer distance: one pass from the top left, and one from the bottom right. */
bool inspect_to_depth(const ReticleImage *map, ReticleError *error)
{
    const ptrdiff_t down = map->width + 2, n = down * (map->height + 2);
    uint16_t *depths = reticle_alloc_zeroed((size_t)n, sizeof *depths, error);
    if (!depths)
        return false;
    for (int y = 0; y < map->height; y++)
        for (int x = 0; x < map->width; x++)
            if (((const uint8_t *)reticle_image_row(map, y))[x])
                depths[(y + 1) * down + x + 1] = AXIS_STEP * UINT8_MAX;
    for (ptrdiff_t step = 1; step >= -1; step -= 2) {
        for (ptrdiff_t i = step > 0 ? 0 : n - 1; i >= 0 && i < n; i += step) {
            if (depths[i] == 0)
                continue;
            const uint16_t *behind = depths + i - step * down;
            depths[i] = (uint16_t)min_int(depths[i],
                                          min_int(min_int(depths[i - step], behind[0]) + AXIS_STEP,
                                                  min_int(behind[-1], behind[1]) + DIAGONAL_STEP));
        }
    }
    for (int y = 0; y < map->height; y++)
        for (int x = 0; x < map->width; x++)
            ((uint8_t *)reticle_image_row(map, y))[x] =
                (uint8_t)((depths[(y + 1) * down + x + 1] + AXIS_STEP / 2) / AXIS_STEP);
    reticle_free(depths);
    return true;
}

ALWAYS_INLINE uint8_t extreme_of(bool largest, uint8_t a, uint8_t b, uint8_t c)
{
    const uint8_t first = (a > b) == largest ? a : b;
    return (first > c) == largest ? first : c;
}

ALWAYS_INLINE void spread_extremes(const ReticleImage *image, int radius, bool largest,
                                   uint8_t *restrict spare)
{
    const ptrdiff_t last = image->width - 1;
    for (int round = 0; round < radius; round++) {
        for (int y = 0; y < image->height; y++) {
            const uint8_t *above = reticle_image_row(image, max_int(y - 1, 0)),
                          *row = reticle_image_row(image, y),
                          *below = reticle_image_row(image, min_int(y + 1, image->height - 1));
            uint8_t *out = spare + y * (last + 1);
            for (ptrdiff_t x = 0; x <= last; x++)
                out[x] = extreme_of(largest, above[x], row[x], below[x]);
        }
        for (int y = 0; y < image->height && last > 0; y++) {
            const uint8_t *row = spare + y * (last + 1);
            uint8_t *out = reticle_image_row(image, y);
            out[0] = extreme_of(largest, row[0], row[0], row[1]);
            for (ptrdiff_t x = 1; x < last; x++)
                out[x] = extreme_of(largest, row[x - 1], row[x], row[x + 1]);
            out[last] = extreme_of(largest, row[last - 1], row[last], row[last]);
        }
    }
}

void inspect_dilate(const ReticleImage *image, int radius, uint8_t *spare)
{
    spread_extremes(image, radius, true, spare);
}

void inspect_erode(const ReticleImage *image, int radius, uint8_t *spare)
{
    spread_extremes(image, radius, false, spare);
}

InspectBlob inspect_fill(const ReticleImage *map, size_t start, uint8_t value, uint32_t *stack)
{
    uint8_t *pixels = map->data;
    const uint8_t old = pixels[start];
    assert(old != value && map->stride == map->width);
    InspectBlob blob = {0};
    int left = map->width, top = map->height, right = 0, bottom = 0;
    size_t depth = 0;
    stack[depth++] = (uint32_t)start;
    pixels[start] = value;
    while (depth > 0) {
        const uint32_t at = stack[--depth];
        const int x = (int)(at % (uint32_t)map->width), y = (int)(at / (uint32_t)map->width);
        blob.area++;
        blob.x += x;
        blob.y += y;
        left = min_int(left, x);
        top = min_int(top, y);
        right = max_int(right, x);
        bottom = max_int(bottom, y);
        for (int row = max_int(y - 1, 0); row <= min_int(y + 1, map->height - 1); row++) {
            for (int column = max_int(x - 1, 0); column <= min_int(x + 1, map->width - 1);
                 column++) {
                const uint32_t next = (uint32_t)row * (uint32_t)map->width + (uint32_t)column;
                if (pixels[next] == old) {
                    pixels[next] = value;
                    stack[depth++] = next;
                }
            }
        }
    }
    blob.x /= (double)blob.area;
    blob.y /= (double)blob.area;
    blob.box = (ReticleRect){left, top, right - left + 1, bottom - top + 1};
    return blob;
}
