/* Reads the pixels of a projection, without Bragg spots and invalid pixels, and bins them into
 * square cells. */
#include <assert.h>
#include <string.h>

#include "core/parallel.h"
#include "shadow/context.h"
#include "shadow/tuning.h"

/* The most pixels of a row that are binned at once, in buffers on the stack. */
#define CHUNK_PIXELS 1024
/* This many adjacent columns are scanned together, because their sums share a cache line. */
#define COLUMNS_PER_SCAN 8

#define READ_MAX(Type)                                                          \
    for (int i = 0; i < n; i++)                                                 \
        largest[i] = (float)((const Type *)projection->max)[first + (size_t)i]; \
    break

/* Converts `n` pixels of the projection's maximum plane to float, starting at index `first`. */
static void read_max(const ReticleProjection *projection, size_t first, int n,
                     float *restrict largest)
{
    switch (projection->format) {
    case RETICLE_FORMAT_U8:
        READ_MAX(uint8_t);
    case RETICLE_FORMAT_U16:
        READ_MAX(uint16_t);
    case RETICLE_FORMAT_U32:
        READ_MAX(uint32_t);
    case RETICLE_FORMAT_S8:
        READ_MAX(int8_t);
    case RETICLE_FORMAT_S16:
        READ_MAX(int16_t);
    default:
        assert(projection->format == RETICLE_FORMAT_S32);
        READ_MAX(int32_t);
    }
}

/* Returns `a` if `condition` is 1, and `b` if it is 0. GCC turns `?:` on floats into branches here,
 * which keeps it from vectorising the loop. */
static inline float select_float(int32_t condition, float a, float b)
{
    union {
        float number;
        int32_t bits;
    } first = {a}, second = {b};
    first.bits = (first.bits & -condition) | (second.bits & ~-condition);
    return first.number;
}

/* Converts a pixel's sum to float, and a negative sum to 0. The sum is converted in two halves,
 * because SSE2 and AVX2 have no vector conversion from 64-bit integers. */
static inline float sum_to_photons(int64_t sum)
{
    const uint64_t bits = (uint64_t)sum;
    const float value = (float)(int32_t)(bits >> 31) * 0x1p31F + (float)(int32_t)(bits & INT32_MAX);
    return select_float((int32_t)(bits >> 63), 0, value);
}

void shadow_read_pixels(const ShadowContext *context, int x, int y, int n, float *restrict photons,
                        float *restrict frames)
{
    const ReticleProjection *projection = context->projection;
    assert(x >= 0 && n <= projection->width - x && y >= 0 && y < projection->height);
    const size_t first = (size_t)y * (size_t)projection->width + (size_t)x;
    const int64_t *sums = projection->sum + first;
    const int32_t *counts = (const int32_t *)projection->count + first;
    const uint8_t *dead = context->dead_columns + x;
    read_max(projection, first, n, photons);
    /* The conditions are joined with & and not &&, so that the compiler vectorises the loop. */
    for (int i = 0; i < n; i++) {
        const float total = sum_to_photons(sums[i]), count = (float)counts[i], largest = photons[i];
        const float others = select_float(total - largest > 0, total - largest, 0);
        const float mean = others / select_float(count - 1 > 1, count - 1, 1),
                    excess = largest - mean - SPOT_PHOTONS;
        const int32_t has_spot = (count >= SPOT_MIN_FRAMES) & (excess > 0) &
                                 (excess * excess > SPOT_DEVIATIONS * SPOT_DEVIATIONS * mean);
        const int32_t is_valid = (count > 0) & (dead[i] == 0);
        photons[i] = select_float(is_valid, select_float(has_spot, others, total), 0);
        frames[i] = select_float(is_valid, select_float(has_spot, count - 1, count), 0);
    }
    if (context->pixel_mask) {
        const UnalignedU32 *mask = context->pixel_mask + first;
        for (int i = 0; i < n; i++) {
            const int32_t is_bad = (mask[i] & RETICLE_MASK_BAD & ~RETICLE_MASK_USER) != 0;
            photons[i] = select_float(is_bad, 0, photons[i]);
            frames[i] = select_float(is_bad, 0, frames[i]);
        }
    }
    if (context->dead_rows[y])
        memset(frames, 0, (size_t)n * sizeof *frames);
}

void shadow_find_dead_lines(ShadowContext *context)
{
    const size_t width = (size_t)context->projection->width,
                 height = (size_t)context->projection->height;
    const int64_t *sum = context->projection->sum;
    for (size_t y = 0; y < height; y++) {
        size_t x = 0;
        while (x < width && sum[y * width + x] == 0)
            x++;
        context->dead_rows[y] = x == width;
    }
    for (size_t first = 0; first < width; first += COLUMNS_PER_SCAN) {
        const size_t n = min_size(COLUMNS_PER_SCAN, width - first);
        memset(context->dead_columns + first, 1, n);
        for (size_t y = 0, n_dead = n; y < height && n_dead > 0; y++) {
            n_dead = 0;
            for (size_t x = first; x < first + n; x++) {
                context->dead_columns[x] &= sum[y * width + x] == 0;
                n_dead += context->dead_columns[x];
            }
        }
    }
}

/* Bins one row of cells: first down each column of pixels, then across each cell. */
static void bin_row(void *data, size_t row, int slot)
{
    const ShadowContext *context = data;
    const int cell_size = context->cell_size, width = context->projection->width;
    const int top = (int)row * cell_size,
              bottom = min_int(top + cell_size, context->projection->height);
    const int chunk_width = CHUNK_PIXELS / cell_size * cell_size;
    for (int left = 0; left < width; left += chunk_width) {
        const int n = min_int(chunk_width, width - left);
        float photons[CHUNK_PIXELS], frames[CHUNK_PIXELS];
        float column_photons[CHUNK_PIXELS] = {0}, column_frames[CHUNK_PIXELS] = {0};
        for (int y = top; y < bottom; y++) {
            shadow_read_pixels(context, left, y, n, photons, frames);
            for (int x = 0; x < n; x++) {
                column_photons[x] += photons[x];
                column_frames[x] += frames[x];
            }
        }
        size_t cell = row * (size_t)context->columns + (size_t)(left / cell_size);
        for (int first = 0; first < n; first += cell_size, cell++) {
            float cell_photons = 0, cell_exposure = 0;
            for (int x = first; x < first + cell_size; x++) {
                cell_photons += column_photons[x];
                cell_exposure += column_frames[x];
            }
            context->photons[cell] = cell_photons;
            context->exposure[cell] = cell_exposure;
        }
    }
}

void shadow_bin_cells(ShadowContext *context)
{
    /* A frame of RETICLE_MAX_PIXELS has cells of 128 pixels. */
    assert(context->cell_size >= 1 && context->cell_size <= CHUNK_PIXELS);
    reticle_parallel_for(context->n_threads, (size_t)context->rows, bin_row, context);
}
